import { lstatSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { Failure } from "../../failure.ts";
import { quote } from "../../wording.ts";
import { type ModuleFormat, type NewProject, projectFiles, SHARED_FILES } from "./project-files.ts";

export interface Written {
  readonly written: string[];
  /** Shared files that were there already. */
  readonly kept: string[];
}

/** Pulumi would read these beside, or in place of, the files that are written. */
const rivals = ({ stack }: NewProject) => ["Pulumi.yml", "Pulumi.json", `stacks/Pulumi.${stack}.yml`];

/** Writes all of a new project, or none of it. */
export function writeProject(folder: string, project: NewProject): Written {
  checkNames(project);
  const made: string[] = [];
  try {
    const exists = (path: string) => lstatSync(resolve(folder, path), { throwIfNoEntry: false }) !== undefined;
    const own = projectFiles(project, exists("package.json") ? formatOf(resolve(folder, "package.json")) : "module");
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
      writeFileSync(file, text, { flag: "wx" });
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
    return JSON.parse(readFileSync(packageFile, "utf8")).type === "module" ? "module" : "commonjs";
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
