import type { Announcement, Form, Login } from "./types.ts";

/** What this provider process has learnt of the Pulumi run that started it. A deletion is told nothing but old state. */
export class Run {
  /** The login of the resources that the program has registered. A destroy has none. */
  login: Login | undefined;
  announcement: Announcement | undefined;
  /** The namespaces for which this run creates, updates or keeps a resource. */
  readonly held = new Set<string>();
  /** The claims that the refresh has found in the state, with the form of the resource that holds each. */
  readonly recorded = new Map<string, Form>();
  /** Aborted when the user interrupts Pulumi, so that long work can be called off. */
  readonly interruption = new AbortController();
  /** The stack's `nsjoin:` config keys without their prefix, each as text. Pulumi passes them to a destroy too. */
  readonly config: Readonly<Record<string, string | undefined>>;
  #forms = new Map<string, Form>();

  constructor(config: Run["config"]) {
    this.config = config;
  }

  announce(announcement: Announcement): void {
    this.announcement = announcement;
    const forms = ["separate", "compact"] as const;
    this.#forms = new Map(forms.flatMap((form) => announcement.namespaces[form].map((name) => [name, form])));
  }

  /** The form in which the stack file declares a namespace, if the program has run and the file declares it. */
  declaredForm(name: string): Form | undefined {
    return this.#forms.get(name);
  }

  get closeGates(): string[] {
    const written = JSON.parse(this.config.closeGates?.startsWith("[") ? this.config.closeGates : "[]");
    return written.map(String);
  }
}

export const thisRun = new Run(JSON.parse(process.env.PULUMI_CONFIG || "{}"));
