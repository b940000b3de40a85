import type { StackValidationPolicy } from "@pulumi/policy";
import type { Finding } from "../src/stack/model/finding.ts";

export const WAIVERS_PROPERTY = {
  waivers: { description: "As `nsjoin pack-config` prints them.", type: "array", items: { type: "object" } },
} as const;

/** Lets findings pass by their waivers. A policy has one level, so those that pass are shown by an advisory of their own. */
export class Waived {
  readonly #passed: { message: string; urn: string | undefined }[] = [];

  /** The finding's message if it still stands. `isUnchanged` is asked only about one whose waiver has lapsed. */
  async standing(
    finding: Finding,
    waivers: unknown,
    urn: string | undefined,
    isUnchanged: () => Promise<boolean>,
  ): Promise<string | undefined> {
    // A run without findings never needs the waivers' schema, which is slow to load.
    const [{ applyWaivers }, { waiver }] = await Promise.all([
      import("../src/rules/waivers.ts"),
      import("../src/stack/config/waiver-schema.ts"),
    ]);
    const [{ message, waiver: applied } = finding] = applyWaivers(
      [finding],
      waiver.array().parse(waivers ?? []),
      Date.now(),
    );
    if (!applied || (applied.lapsed && !(await isUnchanged()))) return message;
    this.#passed.push({ message: `${finding.rule}: ${message}`, urn });
    return undefined;
  }

  /** It must come last in the pack, after every policy that can add to it. */
  readonly policy: StackValidationPolicy = {
    name: "waived",
    description: "A finding that a waiver lets pass stays in sight.",
    enforcementLevel: "advisory",
    validateStack: (_stack, report) => {
      for (const { message, urn } of this.#passed) report(message, urn);
    },
  };
}
