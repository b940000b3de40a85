import type { Entries } from "./entries.ts";
import { ConfigError } from "./problem.ts";
import { isMap } from "./shapes.ts";

export const PREFIX = "nsjoin:";
/** The one key that is a secret. The schema never sees it. */
export const TOWER_TOKEN = `${PREFIX}towerToken`;

/**
 * Everything else ends up in labels, policies and outputs, where nothing stays secret. This throws ahead of all other
 * checks, since their messages quote values.
 */
export function refuseSecrets(entries: Entries, secretKeys: readonly string[]): void {
  const problems = [...entries].flatMap(([key, { value, locate }]) => {
    const isSecret = secretKeys.includes(key) || holdsCiphertext(value);
    if (!key.startsWith(PREFIX) || isSecret === (key === TOWER_TOKEN)) return [];
    const message = isSecret
      ? "This holds a secret, which nsjoin would write to the cluster in clear. Set it without --secret."
      : `This token is in clear. Revoke it, and set a new one with: pulumi config set --secret ${TOWER_TOKEN}`;
    return [{ ...locate([]), path: key.slice(PREFIX.length), message }];
  });
  if (problems.length > 0) throw new ConfigError(problems);
}

function holdsCiphertext(value: unknown): boolean {
  if (isMap(value) && typeof value.secure === "string" && Object.keys(value).length === 1) return true;
  return value instanceof Object && Object.values(value).some(holdsCiphertext);
}
