import { posix } from "node:path";
import { Failure } from "../../failure.ts";
import { didYouMean, quote, someOf } from "../../wording.ts";
import { isMap } from "./shapes.ts";
import { YamlFile } from "./yaml-file.ts";

/** The files of a Pulumi project, by their paths from its folder. They may be on disk or in a commit. */
export interface ProjectFiles {
  /** The project's folder, for messages. */
  readonly where: string;
  /** True for an earlier commit. It is read for what it did, even if today's checks would refuse how it said so. */
  readonly isPast?: boolean;
  /** A file's text, or undefined if there is no such file. */
  read(path: string): string | undefined;
  /** The files that match a pattern, in order. */
  glob(pattern: string): string[];
}

const EXTENSIONS = ["yaml", "yml"];
const QUALIFIED_NAME = /^(?:\w[\w.-]*\/(?:([\w.-]+)\/)?)?([\w.-]{1,100})$/;

/** A Pulumi project: its name, its own file, and where it keeps its stack files. */
export class PulumiProject {
  readonly files: ProjectFiles;
  readonly file: YamlFile;
  readonly name: string;
  readonly stackFolder: string;

  constructor(files: ProjectFiles) {
    this.files = files;
    const file = this.#open("Pulumi");
    if (!file) throw new Failure(`There is no Pulumi.yaml in ${files.where}. Name the project's folder with --cwd.`);
    const { name, stackConfigDir = "." } = isMap(file.value) ? file.value : {};
    if (!name) throw new Failure(`${file.path} gives the project no name.`);
    this.file = file;
    this.name = String(name);
    this.stackFolder = String(stackConfigDir);
  }

  /** Where a stack's file is, or would be. */
  stackPath(stack: string): string {
    const stem = this.#stackStem(stack);
    const paths = EXTENSIONS.map((extension) => `${stem}.${extension}`);
    return paths.find((path) => this.files.read(path) !== undefined) ?? `${stem}.yaml`;
  }

  stackFile(stack: string): YamlFile | undefined {
    return this.#open(this.#stackStem(stack));
  }

  stackNames(): string[] {
    return this.files
      .glob(posix.join(this.stackFolder, `Pulumi.*.{${EXTENSIONS}}`))
      .map((path) => posix.parse(path).name.slice("Pulumi.".length));
  }

  noSuchStack(stack: string): Failure {
    const names = this.stackNames();
    const known = names.length > 0 ? ` Its stacks: ${someOf(names)}.` : "";
    return new Failure(`The project has no ${this.stackPath(stack)}.${didYouMean(this.ownName(stack), names)}${known}`);
  }

  /** The last part of `stack`, `organization/stack` or `organization/project/stack`, which names the stack's file. */
  ownName(stack: string): string {
    const [, project = this.name, name] = QUALIFIED_NAME.exec(stack) ?? [];
    if (!name) throw new Failure(`${quote(stack)} is not the name of a stack.`);
    if (project === this.name) return name;
    throw new Failure(
      `${quote(stack)} is a stack of the Pulumi project ${quote(project)}, and ${this.file.path} is of ${quote(this.name)}. Name that project's folder with --cwd.`,
    );
  }

  #stackStem(stack: string): string {
    return posix.join(this.stackFolder, `Pulumi.${this.ownName(stack)}`);
  }

  #open(stem: string): YamlFile | undefined {
    for (const path of EXTENSIONS.map((extension) => `${stem}.${extension}`)) {
      const text = this.files.read(path);
      if (text !== undefined) return new YamlFile(path, text);
    }
    return undefined;
  }
}

/** The Pulumi project, if these files have one. A commit may be older than the project. */
export function projectIn(files: ProjectFiles): PulumiProject | undefined {
  return files.glob("Pulumi.{yaml,yml}").length > 0 ? new PulumiProject(files) : undefined;
}
