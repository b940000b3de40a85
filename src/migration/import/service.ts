import { isDeepStrictEqual } from "node:util";
import type { NamespaceConfig, StackConfig } from "../../stack/config/schema.ts";
import { stackModel } from "../../stack/config/stack-model.ts";
import { DEFAULT_GATE, type Stack } from "../../stack/model/stack.ts";
import { someOf } from "../../wording.ts";
import { type Note, note } from "./notes.ts";

/** What `--unowned` adds to an import: the project of the service that makes the groups, and the groups that it has. */
export interface GroupService {
  readonly name: string;
  readonly project: { role: "previews"; namespaces: string[]; joins: string[]; profile?: string };
  /** What every group has, and so what a new one gets. */
  readonly profile?: Partial<NamespaceConfig>;
  readonly groups: ReadonlyMap<string, NamespaceConfig>;
  readonly notes: readonly Note[];
}

const INHERITED = ["admit", "expose", "inside", "policies"] as const;
/** A profile with these would keep pods out of the groups from `pulumi up` until their objects are applied. */
const BOUNDS = ["egress", "quota", "limits"] as const;

export function projectNameFor(glob: string): string {
  return glob
    .replace(/[*?-]+/g, "-")
    .slice(0, 48)
    .replace(/-$/, "");
}

/** `formerJoins` are the gates, as `target/gate`, that groups which are gone had joined. */
export function serviceOf(
  globs: readonly string[],
  groups: ReadonlyMap<string, NamespaceConfig>,
  formerJoins: readonly string[],
  isLongLived: (name: string) => boolean,
): GroupService {
  const name = projectNameFor(globs[0] ?? "");
  const all = [...groups.values()];
  const joined = all.flatMap(({ joins = [] }) => joins).filter(({ to }) => isLongLived(to));
  const joins = new Set([...joined.map(({ to, gate }) => `${to}/${gate}`), ...formerJoins]);
  const inUse = (key: keyof NamespaceConfig) => all.some((group) => group[key] !== undefined);
  const isShared = (key: keyof NamespaceConfig) => all.every((group) => isDeepStrictEqual(group[key], all[0]?.[key]));
  const inherited = INHERITED.filter((key) => inUse(key) && isShared(key));
  const lost = [...INHERITED.filter((key) => !isShared(key)), ...BOUNDS.filter(inUse)];
  const message = `Today's groups keep their ${someOf(lost)}. For new groups to get the same, write it in the project's profile after the kubectl apply.`;
  return {
    name,
    project: {
      role: "previews",
      namespaces: [...globs],
      joins: [...joins].sort().map((id) => id.replace(new RegExp(`/${DEFAULT_GATE}$`), "")),
      profile: inherited.length > 0 ? `${name}-group` : undefined,
    },
    profile: inherited.length > 0 ? Object.fromEntries(inherited.map((key) => [key, all[0]?.[key]])) : undefined,
    groups: new Map([...groups].map(([group, config]) => [group, { ...config, project: name }])),
    notes: lost.length > 0 ? [note("review", { namespace: "", name: `projects.${name}` }, message)] : [],
  };
}

/** The groups as a stack with these settings would hold them, which is how their objects are made and proved. */
export function groupModels({ groups }: GroupService, { owner }: Stack, config: StackConfig) {
  const { namespaces } = stackModel(owner, { ...config, namespaces: Object.fromEntries(groups) });
  return namespaces.filter(({ name }) => groups.has(name));
}
