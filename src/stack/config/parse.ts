import { quote, someOf } from "../../wording.ts";
import type { Finding } from "../model/finding.ts";
import { hubProblems } from "./hub-refusals.ts";
import { lifetimeProblems } from "./lifetime-limits.ts";
import { modelProblems } from "./model-problems.ts";
import { configOutline } from "./outline.ts";
import { withoutOverlayStep } from "./overlays.ts";
import { ConfigError, type KeyPath, type Place, type PlacedProblem, type Problem, placedProblem } from "./problem.ts";
import { type ResolvedConfig, resolveProfiles } from "./profiles.ts";
import { referenceProblems } from "./references.ts";
import { type StackConfig, stackSchema } from "./schema.ts";
import { problems } from "./shapes.ts";
import { projectProblems } from "./tenant-references.ts";

/** Says where the user wrote a key. */
export type Locate = (path: KeyPath) => Place;

export interface ParsedConfig {
  /** Each namespace has its profiles and overlays applied. */
  readonly config: StackConfig;
  /** Takes a path in `config`. For a key that a namespace inherits, it leads to the profile's line. */
  readonly locate: Locate;
  /** What is valid, and probably not what its writer meant. Each has its place under `at`. */
  readonly warnings?: readonly Finding[];
}

/**
 * Checks a stack's config, and throws everything that is wrong with it at once, with the caller's `earlier` finds.
 * Config of the past is read for what it did, so a list that misleads is no error there.
 */
export function parseConfig(
  raw: Record<string, unknown>,
  locateWritten: Locate,
  earlier: readonly PlacedProblem[] = [],
  isPast = false,
): ParsedConfig {
  const resolved = resolveProfiles(raw);
  const { data, error } = stackSchema.safeParse(resolved.config, { reportInput: true });
  const outline = configOutline(resolved.config, data);
  const found = [
    ...problems(error?.issues ?? []),
    ...[referenceProblems, lifetimeProblems, projectProblems, hubProblems].flatMap((check) => [...check(outline)]),
    ...(data ? modelProblems(data) : []),
  ].filter(({ path: [key, name] }) => key !== "namespaces" || !resolved.incomplete.has(String(name)));
  const locate: Locate = (path) => locateWritten(resolved.origin(path));
  const all = [
    ...earlier,
    ...resolved.problems.map(({ path, message }) =>
      placedProblem(locateWritten(path), { path: path.slice(0, 2), message }),
    ),
    ...(isPast ? [] : resolved.misleading.narrower).map(({ path, message }) =>
      placedProblem(locateWritten(path), { path: withoutOverlayStep(path), message }),
    ),
    ...oncePerOrigin(found, resolved).map((problem) => placedProblem(locate(problem.path), problem)),
  ];
  if (!data || all.length > 0) throw new ConfigError(all);
  const warnings = resolved.misleading.repeated.map(({ path, message }): Finding => {
    const name = String(path[1]);
    return { rule: "idle-overlay", severity: "warning", namespace: name, name, message, at: path };
  });
  return { config: data, locate, warnings };
}

/** A fault in a profile is a fault in each namespace that uses it. It is reported once, with their names. */
function oncePerOrigin(found: readonly Problem[], { origin }: ResolvedConfig): Problem[] {
  const groups = Map.groupBy(found, ({ path, message }) => JSON.stringify([origin(path), message]));
  return [...groups.values()].flatMap((group) => {
    const uses = group.filter(({ path }) => path[0] === "namespaces");
    const [first] = uses;
    const [key, profile] = first ? origin(first.path) : [];
    if (!first || key !== "profiles") return group.slice(0, 1);
    const users = someOf([...new Set(uses.map(({ path }) => String(path[1])))], 5);
    return {
      path: first.path,
      message: `${first.message}\nThis comes from the profile ${quote(profile)}, as used by ${users}.`,
    };
  });
}
