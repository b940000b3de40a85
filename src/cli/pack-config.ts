import { loadStack } from "../config/load.ts";
import { projectOnDisk } from "../config/project-files.ts";
import { noAllowFromInLongLived } from "../rules/no-allow-from.ts";
import { trustedPeers } from "../rules/stack-findings.ts";
import { type CommonOptions, print } from "./command.ts";

export function packConfig(options: CommonOptions & { stack: string }): void {
  const { stack } = loadStack(projectOnDisk(options.cwd), options.stack);
  const config = { [noAllowFromInLongLived.name]: { systemPeers: trustedPeers(stack) } };
  print(options, config, () => JSON.stringify(config, null, 2));
}
