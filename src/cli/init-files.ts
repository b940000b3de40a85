import { posix } from "node:path";
import { stringify } from "yaml";
import { Failure, orFailure } from "../failure.ts";
import { withEntries } from "../migration/yaml-edit.ts";
import { loadStack } from "../stack/config/load.ts";
import { type ProjectFiles, PulumiProject } from "../stack/config/project.ts";
import { isMap, valueAt } from "../stack/config/shapes.ts";
import type { YamlFile } from "../stack/config/yaml-file.ts";

export interface NewProject {
  readonly name: string;
  readonly stack: string;
  /** The kubeconfig context of the stack's cluster. */
  readonly context: string;
  readonly previews?: boolean;
}

/** Quoted wherever Pulumi's YAML would read a number, a date or a boolean. */
const yaml = (value: unknown) => stringify(value, { version: "1.1", lineWidth: 0, blockQuote: false }).trimEnd();

const EXAMPLE_TARGET = "example-api";

/** Pulumi goes by package.json, not by a file's extension, in choosing whether to import a program or require it. */
const PROGRAMS = {
  module: 'export { applyStack as default } from "nsjoin";\n',
  commonjs: 'module.exports = require("nsjoin").applyStack;\n',
};

export type ModuleFormat = keyof typeof PROGRAMS;

/** The files that make a Pulumi project of the installed package, by path. */
export function newProjectFiles(project: NewProject, format: ModuleFormat): Record<string, string> {
  const { name, stack, context } = project;
  const texts: Record<string, string> = {
    "Pulumi.yaml": `name: ${yaml(name)}
description: Kubernetes namespaces, their default network policies and the joins between them
runtime:
  name: nodejs
  options:
    typescript: false
main: program.js
stackConfigDir: stacks
options:
  refresh: always # so that a preview shows what was deleted or edited by hand
plugins:
  providers:
    - name: nsjoin
      path: . # the folder of pulumi-resource-nsjoin
`,
    "program.js": PROGRAMS[format],
    "pulumi-resource-nsjoin": `#!/usr/bin/env node
// Starts nsjoin's provider. pulumi install needs its folder to exist before node_modules does.
import("nsjoin/provider");
`,
    [`stacks/Pulumi.${stack}.yaml`]: `# yaml-language-server: $schema=../node_modules/nsjoin/dist/stack.schema.json
config:
  kubernetes:context: ${yaml(context)}
  nsjoin:guard: true # the API server decides who may join; one stack of each cluster says this
  nsjoin:namespaces:
    ${EXAMPLE_TARGET}:
      lifetime: long-lived
      gates:
        default: { ports: [8080] }
    example-client:
      lifetime: short-lived
      joins: [${EXAMPLE_TARGET}]
`,
  };
  const files = { where: "the new project", read: (path: string) => texts[path], glob: () => [] };
  return project.previews ? { ...texts, ...previewFiles(files, stack, context) } : texts;
}

export const IGNORED = ["node_modules/", "nsjoin-prune-*.json", "stacks/Pulumi.pr-*.yaml"];

/** Files that a project needs, and that the folder may have for its own reasons. */
export const SHARED_FILES: Readonly<Record<string, string>> = {
  "package.json": `${JSON.stringify({ private: true, type: "module" }, null, 2)}\n`,
  ".gitignore": `${IGNORED.join("\n")}\n`,
};

const PROFILE = `preview: # here, so that every stack has it
  lifetime: short-lived
  labels: { pod-security.kubernetes.io/enforce: restricted }
  quota: { pods: 20, requests.cpu: 4, limits.memory: 16Gi }
  limits: { defaultRequest: { cpu: 50m, memory: 128Mi }, default: { memory: 512Mi } }
  egress: restricted`;

/** The keys that describe a cluster, on which a preview must agree with the stack that declares its project. */
const CLUSTER_KEYS = ["nsjoin:platform", "nsjoin:dns"];

export function templatePath(project: PulumiProject): string {
  return posix.join(project.stackFolder, "preview.template.yaml");
}

/** The template of pull requests' stacks, and the project's and the stack's files with what that needs, by path. */
export function previewFiles(files: ProjectFiles, stack: string, context: string): Record<string, string> {
  const project = new PulumiProject(files);
  const config = mapAt(project.stackFile(stack)?.value, "config");
  // Which of a user's own namespaces unreviewed code may reach is for the user to say.
  const joins = EXAMPLE_TARGET in mapAt(config, "nsjoin:namespaces") ? `[${EXAMPLE_TARGET}]` : "[]";
  const login = `previews: # the login of pull requests' pipelines
  role: previews
  namespaces: ["pr-*"]
  profile: preview # no pod starts in a preview that lacks any of this profile
  joins: ${joins}`;
  const cluster = Object.fromEntries(Object.entries(config).filter(([key]) => CLUSTER_KEYS.includes(key)));
  const template = `${yaml({ config: { "kubernetes:context": context, ...cluster } })}
  nsjoin:external: ${joins}
  nsjoin:namespaces:
    "{{name}}":
      project: previews
      profile: preview
      ttl: 7d
      joins: ${joins}
`;
  const field = "default" in mapAt(project.file.value, "config", "nsjoin:profiles") ? "default" : "value";
  const [profiles, projects] = [
    ["config", "nsjoin:profiles"],
    ["config", "nsjoin:projects"],
  ];
  refuseTaken(project.file, [...profiles, field], "preview");
  // A stack's own profile of this name would be merged with the new one.
  for (const name of project.stackNames()) refuseTaken(project.stackFile(name), profiles, "preview");
  refuseTaken(project.stackFile(stack), projects, "previews");
  const added = (path: string, keys: string[], key: string, entry: string) => ({
    [path]: withEntries(files.read(path) ?? "", keys, new Map([[key, entry]])),
  });
  return {
    ...added(project.file.path, [...profiles, field], "preview", PROFILE),
    ...added(project.stackPath(stack), projects, "previews", login),
    [templatePath(project)]: template,
  };
}

/** Throws, with `verdict` first, unless the stack would be valid once these texts were written. */
export function refuseInvalid(files: ProjectFiles, texts: Record<string, string>, stack: string, verdict: string) {
  const loaded = orFailure(() => loadStack({ ...files, read: (path) => texts[path] ?? files.read(path) }, stack));
  if (loaded instanceof Failure) throw new Failure(`${verdict}, so nothing was written.\n${loaded.message}`);
}

function refuseTaken(file: YamlFile | undefined, keys: string[], key: string): void {
  if (!file || !(key in mapAt(file.value, ...keys))) return;
  throw new Failure(`${file.path} already has "${key}" under ${keys[1]}. Nothing was written.`);
}

function mapAt(value: unknown, ...keys: string[]): Record<string, unknown> {
  const found = valueAt(value, keys);
  return isMap(found) ? found : {};
}
