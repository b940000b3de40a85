import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { Failure } from "../failure.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { PulumiProject } from "../stack/config/project.ts";
import { fillTemplate, previewName } from "../stack/config/stack-template.ts";
import { YamlFile } from "../stack/config/yaml-file.ts";
import { type CommonOptions, print } from "./command.ts";
import { refuseInvalid, templatePath } from "./init-files.ts";

export function newStack(source: string, options: CommonOptions & { template?: string; prefix: string }): void {
  const files = projectOnDisk(options.cwd);
  const project = new PulumiProject(files);
  const path = options.template ?? templatePath(project);
  const template = files.read(path);
  if (template === undefined) throw new Failure(`There is no template ${path} in ${files.where}.`);
  new YamlFile(path, template);

  const stack = previewName(options.prefix, source);
  const file = project.stackPath(stack);
  const earlier = files.read(file);
  const mark = `# Written by nsjoin new-stack. Edit its template instead.\n`;
  if (
    earlier !== undefined &&
    !earlier.includes(mark) &&
    /^config:\s+\S/m.test(earlier.replace(/^config: \{\}/m, ""))
  ) {
    throw new Failure(`${file} holds config that new-stack did not write. Remove it, or choose another --prefix.`);
  }
  const text = mark + fillTemplate(template, { name: stack, branch: source }, earlier?.replace(mark, ""));
  refuseInvalid(files, { [file]: text }, stack, `${path} does not make a valid stack`);
  const target = resolve(options.cwd, file);
  mkdirSync(dirname(target), { recursive: true });
  writeFileSync(target, text);
  console.error(`Wrote ${file}`);
  print(options, { stack, file }, () => stack);
}
