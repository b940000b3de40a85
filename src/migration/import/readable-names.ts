import { withHash } from "../../stack/model/names.ts";

const LONGEST = 40;

/** Words as one valid name. It is empty if they hold no letter or digit. */
export function nameFrom(words: readonly string[]): string {
  return (
    words
      .join("-")
      .toLowerCase()
      .match(/[a-z0-9]+/g) ?? []
  ).join("-");
}

/** The first of `choices` that is short and not taken, or else the first with a hash of `identity` after it. */
export function freeName(choices: readonly string[], identity: string, isTaken: (name: string) => boolean): string {
  const usable = choices.filter(Boolean);
  const free = usable.find((name) => name.length <= LONGEST && !isTaken(name));
  if (free) return free;
  const hashed = withHash(usable[0] ?? "imported", identity, LONGEST);
  return isTaken(hashed) ? freeName(choices, `${identity} again`, isTaken) : hashed;
}
