/** The labels that pick some pods. It must not be empty: leave the argument out to mean every pod. */
export type Pods = Readonly<Record<string, string>>;

/** `80`, `"8000-8010"` or `"53/UDP"`. */
export type Port = number | string;
