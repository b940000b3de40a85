import type { NetworkPolicy } from "../../kube/objects.ts";
import { peersOf } from "../../reach/evaluator/openings.ts";
import type { NamespaceDirectory } from "../../rules/recognition/named-peers.ts";
import { counted } from "../../wording.ts";
import { type Note, note } from "./notes.ts";

/** Namespaces whose names a program has made from one stem. */
interface Family {
  readonly glob: string;
  readonly living: readonly string[];
  /** The members that are gone, and that policies still name. */
  readonly dead: number;
}

const UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}";
const HASH = "(?=[a-f]*\\d)[0-9a-f]{7,}";
/** A stem, and then either what only a program would write or what a person might: a number, or a few random letters. */
const GENERATED = new RegExp(`^(.+?-)(?:(${UUID}|${HASH})|(?=[a-z]*\\d)[a-z0-9]{5,}|\\d+)$`);

export function deadNames(policies: readonly NetworkPolicy[], directory: NamespaceDirectory): string[] {
  return [...new Set(policies.flatMap(peersOf).flatMap((peer) => directory.dead(peer)))];
}

/** People number long-lived namespaces too, so such names make a family only if some of its members have gone. */
export function findFamilies(living: readonly string[], dead: readonly string[]): Family[] {
  const isDead = new Set(dead);
  const members = [...living, ...dead].flatMap((name) => {
    const [, stem, hash] = GENERATED.exec(name) ?? [];
    return stem ? [{ name, stem, isHashed: /[a-f]/.test(hash ?? "") }] : [];
  });
  return [...Map.groupBy(members, ({ stem }) => stem)].flatMap(([stem, own]) => {
    const alive = own.map(({ name }) => name).filter((name) => !isDead.has(name));
    const gone = own.length - alive.length;
    const isFamily = alive.length > 0 && (gone >= 2 || own.filter(({ isHashed }) => isHashed).length >= 3);
    return isFamily ? [{ glob: `${stem}*`, living: alive, dead: gone }] : [];
  });
}

export function familyNote({ glob, living, dead }: Family): Note {
  const gone = dead > 0 ? `, and ${dead} more that are gone` : "";
  const message = `${counted(living.length, "namespace")}${gone}. If a service makes and deletes these, import again with: --unowned '${glob}' --force`;
  return note("family", { namespace: "", name: glob }, message);
}
