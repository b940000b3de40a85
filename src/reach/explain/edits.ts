import type { LoadedStack } from "../../stack/config/load.ts";
import { DECLARATION } from "../../stack/config/overlays.ts";
import { entryFor } from "../advice/merge.ts";
import { type Addition, joinedGate } from "../advice/spelling.ts";
import type { ConfigOffer } from "./offers.ts";

/** The part of an offer that goes into one file. */
export interface Edit {
  /** Absent if no stack that was named declares the namespace. */
  readonly file?: string;
  /** The stack that applies the file. */
  readonly stack?: string;
  /** What to merge into an included file, or into the `config` of a stack file. */
  readonly merge: Record<string, unknown>;
  /** The join, as `target/gate`, to take out of that file. */
  readonly replaces?: string;
}

/** A stack with the files that it includes, each with whether another stack includes it too. */
export interface StackFiles extends Pick<LoadedStack, "name" | "config" | "locate" | "size"> {
  readonly included: ReadonlyMap<string, { readonly isShared: boolean }>;
}

/** Says into which file each part of an offer goes, and in which form. */
export function editsOf(offer: ConfigOffer, stacks: readonly StackFiles[]): Edit[] {
  const parts = Object.entries(offer.namespaces).flatMap(([name, addition]): Edit[] => {
    const stack = stacks.find(({ config }) => Object.hasOwn(config.namespaces ?? {}, name));
    const replaces = addition.joins && offer.replaces;
    const own = stack
      ? placed(name, addition, replaces, stack)
      : { merge: { [NAMESPACES]: { [name]: entryFor(undefined, name, addition) } }, replaces };
    const isListed = stack?.config.external?.includes(offer.external ?? "");
    if (!addition.joins || !offer.external || isListed) return [own];
    return [own, { file: stack?.size.file, stack: stack?.name, merge: { "nsjoin:external": [offer.external] } }];
  });
  return [...Map.groupBy(parts, ({ file }) => file)].map(([file, same]) => {
    const merge = Object.assign({}, ...same.map((part) => part.merge));
    if (NAMESPACES in merge) merge[NAMESPACES] = Object.assign({}, ...same.map((part) => part.merge[NAMESPACES]));
    return { file, stack: same[0]?.stack, merge, replaces: same.find((part) => part.replaces)?.replaces };
  });
}

const NAMESPACES = "nsjoin:namespaces";

function placed(name: string, addition: Addition, replaces: string | undefined, stack: StackFiles): Edit {
  const { config, locate, included, size } = stack;
  const { joins = [], profile = [] } = config.namespaces?.[name] ?? {};
  const home = locate(["namespaces", name, DECLARATION]).file;
  const position = joins.findIndex((join) => joinedGate(join) === replaces);
  const isInherited = profile.some((it) => config.profiles?.[it]?.joins?.some((join) => joinedGate(join) === replaces));
  const joinFile = position < 0 || isInherited ? undefined : locate(["namespaces", name, "joins", position]).file;
  // The offer was proved for this stack alone, so it must not reach the others that include the file.
  const isOverlay = included.has(home) && (included.get(home)?.isShared || (joinFile ?? home) !== home);
  const file = isOverlay ? size.file : home;
  const isDropped = position >= 0 && joinFile !== file;
  const entry = {
    ...(isOverlay && { overlay: true }),
    ...(isDropped && { drop: [`joins.${replaces}`] }),
    ...entryFor(config, name, addition),
  };
  return {
    file,
    stack: stack.name,
    merge: included.has(file) ? { [name]: entry } : { [NAMESPACES]: { [name]: entry } },
    replaces: position >= 0 && !isDropped ? replaces : undefined,
  };
}
