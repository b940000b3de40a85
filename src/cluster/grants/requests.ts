import type { z } from "zod";
import { Failure } from "../../failure.ts";
import { duration, joinTarget, name } from "../../stack/config/values.ts";
import { type GateName, instant } from "../../stack/lifecycle/grants.ts";
import { DAY_MS, durationMs } from "../../stack/model/expiry.ts";
import { splitGate } from "../../stack/model/names.ts";
import { DEFAULT_GATE } from "../../stack/model/stack.ts";
import { quote } from "../../wording.ts";

/** The arguments of `grant` and `revoke`, checked before anything is sent to a cluster. */

const MAX_REASON = 500;
export const MAX_REVOCATION_DAYS = 3650;

function checked(schema: z.ZodType<string>, what: string, text: string): string {
  const { error } = schema.safeParse(text);
  if (error) throw new Failure(`${what}: ${error.issues[0]?.message}`);
  return text;
}

export function parseJoiner(text: string): string {
  return checked(name, "The joiner", text);
}

export function parseGate(text: string): GateName {
  const { to, gate = DEFAULT_GATE } = splitGate(checked(joinTarget, "The gate", text));
  return { target: to, gate };
}

export function parseReason(text = ""): string {
  const reason = text.trim().replace(/\s+/g, " ");
  if (reason === "") throw new Failure("Say why with --reason. It is recorded on the joiner.");
  if (reason.length > MAX_REASON) throw new Failure(`--reason has at most ${MAX_REASON} characters.`);
  return reason;
}

/** The instant that lies the duration `text` after `now`. */
export function parseEndTime(text: string, now: number, maxDays: number): string {
  const length = durationMs(checked(duration, "--for", text)) ?? 0;
  if (length > maxDays * DAY_MS) {
    throw new Failure(`--for ${quote(text)} is over the limit of ${maxDays} days. For longer, edit the stack's joins.`);
  }
  return instant(now + length);
}
