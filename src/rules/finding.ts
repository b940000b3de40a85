/** One thing that a rule objects to. An error blocks, and a warning only informs. */
export interface Finding {
  readonly rule: string;
  readonly severity: Severity;
  readonly namespace: string;
  /** The object that it is about: a policy's name, or the namespace's own. */
  readonly name: string;
  readonly message: string;
}

export type Severity = "error" | "warning";

export function findingTitle({ rule, severity, namespace, name }: Finding): string {
  const subject = name === namespace ? namespace : `${namespace}/${name}`;
  return [subject, `${severity}: ${rule}`].filter(Boolean).join("  ");
}

export function isError({ severity }: Finding): boolean {
  return severity === "error";
}
