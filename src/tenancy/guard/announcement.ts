import { z } from "zod";
import type { NamespaceObject } from "../../kube/objects.ts";
import { parseRecord } from "../../stack/lifecycle/grants.ts";
import { GLOBAL_LABEL } from "../../stack/model/labels.ts";
import type { Validation } from "./admission.ts";
import { literal } from "./cel.ts";

/**
 * How other stacks learn of the guard. The announcement is the message of one validation, so a login either reads it in
 * the policy or, if it may not read policies, hears it in the refusal of a dry run.
 */

const announcement = z.object({
  owner: z.string(),
  systemPeers: z.array(z.string()),
  waivers: z.array(z.object({ namespace: z.string(), name: z.string().optional(), expires: z.string() })),
});

/** The guard's stack, and the exceptions to no-allow-from-in-long-lived that the guard knows. */
export type GuardAnnouncement = z.output<typeof announcement>;

const QUESTION_LABEL = "nsjoin/ask-guard";
const OPENING = "The guard is on: ";

/** The namespace to create in a dry run. It asks to be global, which is what any guard must refuse. */
export const QUESTION: NamespaceObject = {
  apiVersion: "v1",
  kind: "Namespace",
  metadata: { name: "nsjoin-ask-guard", labels: { [QUESTION_LABEL]: "true", [GLOBAL_LABEL]: "true" } },
};

export const IS_QUESTION = `(request.dryRun && ${literal(QUESTION_LABEL)} in object.metadata.?labels.orValue({}))`;

export function announcing(what: GuardAnnouncement): Validation {
  return { allow: `!${IS_QUESTION}`, message: literal(OPENING + JSON.stringify(announcement.parse(what))) };
}

/** The announcement in a validation's message or in a refusal. The API server leaves out one of over 5 KiB. */
export function announcementIn(text: string): GuardAnnouncement | undefined {
  const start = text.indexOf(OPENING);
  return start < 0 ? undefined : parseRecord(announcement, text.slice(start + OPENING.length));
}
