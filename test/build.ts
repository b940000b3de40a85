import { execFileSync } from "node:child_process";
import { globSync, statSync } from "node:fs";

const changedAt = (path: string) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** The tests that run Pulumi run the built package, as users do. This builds it unless it is newer than the source. */
export default function build(): void {
  const inputs = globSync(["src/**", "policy-pack/*", "stacks/*.json", "dev/build.js", "package*.json"]);
  // The build writes this file last.
  if (inputs.every((path) => changedAt(path) < changedAt("dist/namespaces.schema.json"))) return;
  execFileSync(process.execPath, ["dev/build.js", "--no-types"], { stdio: "inherit" });
}
