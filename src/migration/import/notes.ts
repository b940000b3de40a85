/** What import has to say about one namespace or policy, beyond the config that it writes. */
export interface Note {
  readonly kind: keyof typeof HEADINGS;
  readonly namespace: string;
  /** A policy's name, or the namespace's own. */
  readonly name: string;
  readonly message: string;
}

/** In the order of the report. */
export const HEADINGS = {
  difference: "Access would differ from today's",
  check: "nsjoin check would report",
  "not-isolated": "Adopted with isolate: false, so their policies stay as they are",
  "left-out": "Namespaces that are left out, with their policies",
  "left-in-place": "Policies that stay in the cluster and are not in the config",
  stale: "Stale policies, which are not imported and are left to nsjoin prune",
  raw: "Policies that no gate or join can express, kept under policies",
  waiver: "Waivers, which need your own reason and date. The policy pack gets them from nsjoin pack-config",
  review: "Worth a look",
  guess: "Guesses",
};

export function note(
  kind: Note["kind"],
  { name, namespace = name }: { name: string; namespace?: string },
  message: string,
): Note {
  return { kind, namespace, name, message };
}
