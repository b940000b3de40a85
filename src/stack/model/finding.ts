/** One thing that a rule objects to. An error blocks, and a warning only informs. */
export interface Finding {
  readonly rule: string;
  readonly severity: Severity;
  readonly namespace: string;
  /** The object that it is about: a policy's name, or the namespace's own. */
  readonly name: string;
  readonly message: string;
  /** The config key that it is about, where that is not the namespace or one of its raw policies. */
  readonly at?: readonly (string | number)[];
  /** The waiver that covers it, or did. */
  readonly waiver?: { readonly reason: string; readonly expires: string; readonly lapsed: boolean };
}

export type Severity = "error" | "warning";

/** An error about a namespace or, without one, about a whole stack or cluster. */
export function errorFinding(rule: string, message: string, namespace = ""): Finding {
  return { rule, severity: "error", namespace, name: namespace, message };
}

export function findingTitle({ rule, severity, namespace, name }: Finding): string {
  const subject = name === namespace || name.includes(" ") ? namespace : `${namespace}/${name}`;
  return [subject, `${severity}: ${rule}`].filter(Boolean).join("  ");
}

export function isError({ severity }: Finding): boolean {
  return severity === "error";
}
