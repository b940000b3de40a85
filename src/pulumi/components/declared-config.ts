import { type Locate, type ParsedConfig, parseConfig } from "../../stack/config/parse.ts";
import { resolveProfiles } from "../../stack/config/profiles.ts";
import { type ProgramSettings, programSettings } from "../../stack/config/program-settings.ts";
import { PulumiProject } from "../../stack/config/project.ts";
import { isMap } from "../../stack/config/shapes.ts";
import { splitGate } from "../../stack/model/names.ts";
import { quote } from "../../wording.ts";
import { getStack, ProgramFailure } from "../sdk.ts";
import type { Declaration } from "./declaration.ts";
import { deliveredConfig, perRun, programFiles, stackFileUse } from "./program-run.ts";

/** Puts the stack's config, a Cluster's arguments and its components together as the config of one stack file. */

/** Beside `applyStack`, the rest of the config describes that function's cluster and namespaces. */
const SHARED_WITH_APPLY_STACK = ["platform", "defaults", "profiles"];
const IN_CODE = { file: "nsjoin components" };

const stackSettings = perRun((): ProgramSettings => {
  const settings = programSettings(new PulumiProject(programFiles()), getStack(), deliveredConfig());
  if (stackFileUse().isApplied) {
    const shared = Object.entries(settings.values).filter(([key]) => SHARED_WITH_APPLY_STACK.includes(key));
    return { ...settings, values: Object.fromEntries(shared) };
  }
  return { ...settings, problems: [...settings.problems, ...settings.withoutApplyStack] };
});

export function declaredConfig(declarations: readonly Declaration[], args: Record<string, unknown>): ParsedConfig {
  assertOneCluster(declarations);
  const stack = stackSettings();
  const own = Object.fromEntries(Object.entries(args).filter(([, value]) => value !== undefined));
  const raw: Record<string, unknown> = { ...stack.values, ...own };
  for (const key of ["defaults", "profiles"]) {
    if (isMap(own[key]) && isMap(stack.values[key])) raw[key] = { ...stack.values[key], ...own[key] };
  }
  // A program may add expectations, and cannot drop those that bind its stack.
  const binding = stack.values.expect;
  if (Array.isArray(own.expect) && Array.isArray(binding)) raw.expect = [...binding, ...own.expect];
  raw.namespaces = Object.fromEntries(declarations.map((declaration) => [declaration.name, declaration.entry()]));
  raw.external = externalTargets(raw);

  const locate: Locate = (path) => {
    const [key = "", entry = ""] = path;
    const written = stack.values[key];
    const isFromStack =
      written === raw[key] ||
      (key === "expect" && Array.isArray(written) && Number(entry) < written.length) ||
      (isMap(written) && isMap(own[key]) && !(entry in own[key]));
    return written !== undefined && isFromStack ? stack.locate(path) : IN_CODE;
  };
  return parseConfig(raw, locate, stack.problems);
}

/** In code, a target that is given by name and is not declared belongs to another stack. So does a profile's. */
function externalTargets(raw: Record<string, unknown>): unknown {
  const listed = raw.external ?? [];
  if (!Array.isArray(listed)) return listed;
  const namespaces = resolveProfiles(raw).config.namespaces as Record<string, { joins?: unknown }>;
  const targets = Object.values(namespaces)
    .flatMap(({ joins }) => (Array.isArray(joins) ? joins : []))
    .map((join) => splitGate(String(isMap(join) ? join.to : join)).to);
  return [...new Set([...listed, ...targets])].filter((name) => !Object.hasOwn(namespaces, name));
}

/** A join across clusters would otherwise join whatever has the target's name in the joiner's cluster. */
function assertOneCluster(declarations: readonly Declaration[]): void {
  const together = new Set(declarations);
  const names = new Set<string>();
  for (const { name, joins } of declarations) {
    if (names.has(name)) throw new ProgramFailure(`The namespace ${quote(name)} is declared twice.`);
    names.add(name);
    for (const { target } of joins.values()) {
      if (!target || together.has(target)) continue;
      throw new ProgramFailure(
        `${quote(name)} cannot join ${quote(target.name)}, which is declared for another cluster, or after an await. Give both the same cluster or provider, and declare them together.`,
      );
    }
  }
}
