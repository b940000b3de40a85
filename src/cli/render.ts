import { stringify } from "yaml";
import { loadStack } from "../config/load.ts";
import { projectOnDisk } from "../config/project-files.ts";
import { stackManifests } from "../manifests/stack.ts";
import { type CommonOptions, print } from "./command.ts";

export function render(options: CommonOptions & { stack: string[] }): void {
  const items = options.stack.flatMap((name) => stackManifests(loadStack(projectOnDisk(options.cwd), name).stack));
  // kubectl reads YAML 1.1, in which a bare yes, on or 2027-01-31 is not text.
  const style = { version: "1.1", aliasDuplicateObjects: false, lineWidth: 0 } as const;
  print(options, { apiVersion: "v1", kind: "List", items }, () =>
    items.map((item) => stringify(item, style)).join("---\n"),
  );
}
