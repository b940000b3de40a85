import { Failure } from "../../failure.ts";
import { distinctBy } from "../../multimap.ts";
import type { Caveat } from "../../reach/snapshot/snapshot.ts";
import { stackSnapshot } from "../../reach/snapshot/stack-snapshot.ts";
import { type LoadedStack, loadStack } from "../../stack/config/load.ts";
import type { KeyPath } from "../../stack/config/problem.ts";
import { type ProjectFiles, PulumiProject } from "../../stack/config/project.ts";
import { valueAt } from "../../stack/config/shapes.ts";
import { compare } from "./access/compare.ts";
import { LIFECYCLE_KEYS } from "./namespace-changes.ts";
import {
  type AccessRow,
  type ChangeCause,
  type Explained,
  type JoinChange,
  type SettingChange,
  Where,
} from "./review.ts";
import { environmentCaveats } from "./revisions.ts";
import { NAMESPACE_KEYS } from "./settings/config-keys.ts";
import { pulumiChanges, settingChanges, showsJoin } from "./settings/declared.ts";

/** How two stacks differ. Neither comes before the other, so nothing is created, closed or refused. */
export interface StackDifferences {
  readonly sides: readonly [stack: Surplus, against: Surplus];
  /** `after` has the values of the stack, and `before` those of the stack that it is held against. */
  readonly settings: readonly SettingChange[];
  readonly caveats: readonly Caveat[];
  /** The lines that make the two differ in a part or a setting. */
  writtenAt(difference: Pick<ChangeCause, "where" | "whereBefore">): Where[];
}

/** What one stack has and the other lacks. In a row, `after` is what this stack allows, and `before` what the other does. */
export interface Surplus {
  readonly stack: string;
  readonly namespaces: readonly { readonly name: string; readonly where: Where }[];
  readonly access: readonly AccessRow[];
  readonly externalJoins: readonly Explained<JoinChange>[];
}

interface Side extends LoadedStack {
  readonly filesRead: ReadonlySet<string>;
}

export function environmentDifferences(files: ProjectFiles, name: string, against: string): StackDifferences {
  const [stack, other] = [readSide(files, name), readSide(files, against)];
  if (stack.name === other.name) throw new Failure(`--stack and --against both name ${stack.name}. Name two stacks.`);
  const network = (loaded: Side) => ({ snapshot: stackSnapshot([loaded.stack]), stacks: [loaded] });
  const [own, others] = [network(stack), network(other)];
  const [forward, backward] = [compare(others, own, []), compare(own, others, [])];
  const surplus = (side: Side, found: typeof forward, reverse: typeof forward): Surplus => {
    // Only the row that loses access knows what is left of it for a smaller block of addresses.
    const left = new Map(
      reverse.access.filter(({ kind }) => kind === "narrowed").map(({ from, to, after }) => [`${from} ${to}`, after]),
    );
    const unmarked = <Row>(row: Explained<Row>) => ({ ...row, breaks: [] });
    return {
      stack: side.name,
      namespaces: side.stack.namespaces
        .filter(({ name }) => !found.before.namespaces.has(name))
        .map(({ name }) => ({ name, where: Where.in(side, ["namespaces", name]) })),
      access: found.access
        .filter(({ kind }) => kind === "opened")
        .map((row) => ({
          ...unmarked(row),
          before: left.get(`${row.from} ${row.to}`) ?? row.before,
          // Where the stacks' egress differs, it differs for every pair, so it is a cause only if there is no other.
          causes: row.causes.filter(({ what }) => what !== "egress" || row.causes.length === 1),
        })),
      externalJoins: found.externalJoins.filter(({ kind }) => kind === "opened").map(unmarked),
    };
  };
  const project = new PulumiProject(files);
  // That two environments have different clusters is no news.
  const ofPulumi = pulumiChanges(project, project, name, against).filter(({ key }) => key !== "kubernetes:context");
  const settings = settingChanges({ before: other, after: stack, pulumiChanges: ofPulumi }, showsJoin(forward));
  const sides = [surplus(stack, forward, backward), surplus(other, backward, forward)] as const;
  const causes = sides.flatMap(({ access }) => access.flatMap(({ causes }) => causes));
  const causing = new Set(causes.map(({ where }) => where?.key.slice(1, 3).join(".")));
  const isNews = ({ scope, name, key, minor, usedBy = [] }: SettingChange) => {
    if (scope === "namespace") return forward.before.namespaces.has(name) && !minor;
    // A profile's key of access is left to the rows of access, if each of its users has one.
    return NAMESPACE_KEYS[key] !== "access" || !usedBy[0] || !usedBy.every((user) => causing.has(`${user}.${key}`));
  };
  return {
    sides,
    settings: [...settings.filter(isNews), ...lifecycleDifferences(stack, other)],
    caveats: [...environmentCaveats([stack, other]), ...forward.caveats],
    writtenAt: ({ where, whereBefore }) => writtenAt([where ?? [], whereBefore ?? []].flat(), [stack, other]),
  };
}

function readSide(files: ProjectFiles, name: string): Side {
  const filesRead = new Set<string>();
  const read = (path: string) => {
    filesRead.add(path);
    return files.read(path);
  };
  return { ...loadStack({ ...files, read }, name), filesRead };
}

/** The keys that `diff --base` shows as changes to namespaces. */
function lifecycleDifferences(stack: Side, other: Side): SettingChange[] {
  const counterparts = new Map(other.stack.namespaces.map((namespace) => [namespace.name, namespace]));
  return stack.stack.namespaces.flatMap(({ name, ...own }) =>
    LIFECYCLE_KEYS.flatMap((key): SettingChange[] => {
      const theirs = counterparts.get(name);
      if (!theirs || theirs[key] === own[key]) return [];
      const [where, whereBefore] = [stack, other].map((side) => Where.in(side, ["namespaces", name, key]));
      const [after = [], before = []] = [own[key], theirs[key]].map((value) => (value ? [value] : []));
      return [{ scope: "namespace", name, key, before, after, where, whereBefore }];
    }),
  );
}

/**
 * A file that both stacks read cannot make them differ, so the lines in the others come first. Where the key itself is
 * in a shared file, an overlay has dropped it or has added its profile.
 */
function writtenAt(places: readonly Where[], sides: readonly Side[]): Where[] {
  const isOwn = ({ file }: Where) => !sides.every(({ filesRead }) => filesRead.has(file));
  // An item of a list may have another index in the other stack, but any other key is the same in both.
  const lines = places.flatMap(({ key, ...place }) =>
    key.length === 0 || key.some((step) => typeof step === "number")
      ? new Where(place, key)
      : sides.map((side) => Where.in(side, key)),
  );
  const written = lines.filter((place) =>
    sides.some(
      (side) => valueAt(side.config, place.key) !== undefined && String(Where.in(side, place.key)) === String(place),
    ),
  );
  if (written.some(isOwn)) return distinctBy(written.filter(isOwn), String);
  const [key = "", name = ""] = lines[0]?.key ?? [];
  const overlays = (keysOf: (side: Side) => KeyPath[]) =>
    sides.flatMap((side) => keysOf(side).map((path) => Where.in(side, [...path, "drop"]))).filter(isOwn);
  const profiles = ({ stack }: Side) =>
    (stack.namespaces.find((it) => it.name === name)?.profiles ?? []).map((profile) => ["profiles", profile]);
  const nearest = [
    overlays(({ config }) => (valueAt(config, [key, name]) === undefined ? [] : [[key, name]])),
    overlays((side) => (key === "namespaces" ? profiles(side) : [])),
  ];
  const found = [...(nearest.find(({ length }) => length > 0) ?? []), ...written];
  return distinctBy(found.length > 0 ? found : lines, String);
}
