import { lstatSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { Client } from "../cluster/client/client.ts";
import { Failure, orFailure } from "../failure.ts";
import { replaceFiles } from "../migration/replace-files.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { loadStack } from "../stack/config/load.ts";
import { type PulumiProject, projectIn } from "../stack/config/project.ts";
import { quote } from "../wording.ts";
import { type CommonOptions, print } from "./command.ts";
import {
  IGNORED,
  type ModuleFormat,
  type NewProject,
  newProjectFiles,
  previewFiles,
  refuseInvalid,
  SHARED_FILES,
  templatePath,
} from "./init-files.ts";

type InitOptions = CommonOptions & Omit<NewProject, "context"> & { readonly context?: string };

export function init(options: InitOptions): void {
  const existing = options.previews && projectIn(projectOnDisk(options.cwd));
  if (existing) addPreviews(existing, options);
  else startProject(options);
}

function startProject(options: InitOptions): void {
  const { name, stack, previews, context = currentContext() } = options;
  const { written, kept } = writeProject(options.cwd, { name, stack, context, previews });
  const next = [
    ...(written.includes("package.json") ? ["npm install TARBALL-OR-GIT-URL   # of nsjoin"] : []),
    `npx --no nsjoin check --stack ${stack}`,
    `pulumi stack init ${stack}`,
    "pulumi up --policy-pack node_modules/nsjoin/dist/policy-pack",
  ];
  print(options, { name, stack, context, written, kept }, () =>
    [
      ...written.map((path) => `Wrote ${path}`),
      ...kept.map((path) => `Kept  ${path}${path === ".gitignore" ? `, which should list ${IGNORED.join(" ")}` : ""}`),
      `\nThe stack ${stack} applies to the kubeconfig context ${context}. Replace its two example namespaces with yours, and then:`,
      ...next.map((line) => `  ${line}`),
    ].join("\n"),
  );
}

function addPreviews(project: PulumiProject, options: InitOptions): void {
  const { files, name } = project;
  const { stack } = options;
  const { context } = loadStack(files, stack);
  if (options.context !== undefined && options.context !== context) {
    throw new Failure(
      `The stack ${stack} applies to the context ${quote(context)}. Leave out --context, or name another --stack.`,
    );
  }
  const template = templatePath(project);
  if (files.read(template) !== undefined)
    throw new Failure(`${files.where} already has ${template}. Nothing was written.`);
  const texts = previewFiles(files, stack, context);
  refuseInvalid(files, texts, stack, `With previews the stack ${stack} would not be valid`);
  replaceFiles(files.where, new Map(Object.entries(texts)));
  const written = Object.keys(texts);
  print(options, { name, stack, context, written, kept: [] }, () =>
    [
      ...written.map((path) => `${path === template ? "Wrote   " : "Added to"} ${path}`),
      "\nList what previews may join: under nsjoin:projects.previews.joins, and in the template under nsjoin:external and joins.",
      `Then apply the stack ${stack}.`,
    ].join("\n"),
  );
}

function currentContext(): string {
  const client = orFailure(() => new Client());
  if (client instanceof Failure) throw new Failure(`Name the stack's cluster with --context. ${client.message}`);
  return client.context;
}

/** Pulumi would read these beside, or in place of, the files that are written. */
const rivals = ({ stack }: NewProject) => ["Pulumi.yml", "Pulumi.json", `stacks/Pulumi.${stack}.yml`];

/** Writes all of a new project, or none of it. `kept` are the shared files that were there already. */
export function writeProject(folder: string, project: NewProject): { written: string[]; kept: string[] } {
  checkNames(project);
  const made: string[] = [];
  try {
    const exists = (path: string) => lstatSync(resolve(folder, path), { throwIfNoEntry: false }) !== undefined;
    const own = newProjectFiles(project, exists("package.json") ? formatOf(resolve(folder, "package.json")) : "module");
    const taken = [...Object.keys(own), ...rivals(project)].filter(exists);
    if (taken.length > 0) {
      throw new Failure(`${resolve(folder)} already has ${taken.join(", ")}. Nothing was written.`);
    }
    const kept = Object.keys(SHARED_FILES).filter(exists);
    const files = Object.entries({ ...own, ...SHARED_FILES }).filter(([path]) => !kept.includes(path));
    for (const [path, text] of files) {
      const file = resolve(folder, path);
      const newFolder = mkdirSync(dirname(file), { recursive: true });
      if (newFolder) made.push(newFolder);
      writeFileSync(file, text, { flag: "wx", mode: text.startsWith("#!") ? 0o777 : 0o666 });
      made.push(file);
    }
    return { written: files.map(([path]) => path), kept };
  } catch (error) {
    for (const path of made.reverse()) rmSync(path, { recursive: true });
    if (error instanceof Failure) throw error;
    throw new Failure(`Cannot write a project in ${resolve(folder)}: ${(error as Error).message}`);
  }
}

function formatOf(packageFile: string): ModuleFormat {
  try {
    return JSON.parse(new TextDecoder().decode(readFileSync(packageFile))).type === "module" ? "module" : "commonjs";
  } catch (error) {
    throw new Failure(`Cannot read ${packageFile}: ${(error as Error).message}. Nothing was written.`);
  }
}

function checkNames({ name, stack, context }: NewProject): void {
  for (const [option, value] of Object.entries({ name, stack })) {
    if (/^\w[\w.-]{0,99}$/.test(value)) continue;
    throw new Failure(
      `--${option} ${quote(value)}: use up to 100 letters, digits, '_', '-' and '.', and start with a letter or digit.`,
    );
  }
  if (["pulumi", "kubernetes"].includes(name)) {
    throw new Failure(`--name ${quote(name)}: Pulumi keeps its own config under this name. Choose another.`);
  }
  if (context.trim() === "" || /\p{Cc}|\{\{/u.test(context)) {
    throw new Failure(`--context ${quote(context)} is not the name of a kubeconfig context.`);
  }
}
