import type { Surroundings } from "../../reach/snapshot/surroundings.ts";
import type { Recording } from "../../reach/traffic/recording.ts";
import { DAY_MS } from "../../stack/model/expiry.ts";
import { counted, someOf } from "../../wording.ts";
import { Conversations } from "./conversations.ts";
import { EndpointDirectory } from "./endpoint-directory.ts";
import type { Sighting } from "./sighting.ts";
import { Totals } from "./totals.ts";

const PLACES_NAMED = 5;

/** Turns what the readers report into a recording. */
export class RecordingBuilder {
  records = 0;
  readonly formats = new Set<string>();
  readonly skippedFiles: string[] = [];
  readonly #totals: Totals;
  readonly #conversations: Conversations;
  readonly #period = { first: Number.POSITIVE_INFINITY, last: Number.NEGATIVE_INFINITY };
  readonly #lost = { events: 0, isUncounted: false };
  readonly #sampling = { oneIn: 1, isUnstated: false };
  readonly #unreadable = { lines: 0, places: [] as string[] };
  readonly #clusters = new Set<string>();
  readonly #days = new Set<number>();
  #untimed = 0;
  #unanswered = 0;

  constructor(source: Surroundings) {
    this.#totals = new Totals(new EndpointDirectory(source));
    this.#conversations = new Conversations((batch, stillOpen) => this.#totals.add(batch, stillOpen));
  }

  see(sighting: Sighting): void {
    if (sighting.destination.port) this.#conversations.add(sighting);
  }

  /** Each record's time counts for the period, even if the record shows no connection. */
  record(first: number | undefined, last = first): void {
    this.records++;
    if (first === undefined || last === undefined) this.#untimed++;
    else {
      this.#days.add(Math.floor(last / DAY_MS));
      this.#period.first = Math.min(this.#period.first, first);
      this.#period.last = Math.max(this.#period.last, last);
    }
  }

  /** Without a number if the log says only that some were lost. */
  lost(events?: number): void {
    if (events) this.#lost.events += events;
    else this.#lost.isUncounted = true;
  }

  /** A TCP connection that was tried and never answered, in a log that has no verdicts. */
  unanswered(): void {
    this.#unanswered++;
  }

  sampled(oneIn: number | undefined): void {
    if (oneIn === undefined) this.#sampling.isUnstated = true;
    else if (oneIn > this.#sampling.oneIn) this.#sampling.oneIn = oneIn;
  }

  observedIn(cluster: string): void {
    if (this.#clusters.size < 100) this.#clusters.add(cluster);
  }

  unreadable(place: string, cause: string): void {
    if (this.#unreadable.lines++ < PLACES_NAMED) this.#unreadable.places.push(`${place} (${cause})`);
  }

  finish(): Recording {
    this.#conversations.end();
    const { traffic } = this.#totals;
    const unnamed = traffic.filter(({ from }) => "address" in from).reduce((sum, { count }) => sum + count, 0);
    return {
      traffic,
      records: this.records,
      formats: [...this.formats].sort(),
      period: this.#untimed < this.records ? { ...this.#period, days: this.#days.size } : undefined,
      gaps: this.#gaps(unnamed).filter((gap) => typeof gap === "string"),
    };
  }

  #gaps(unnamed: number): (string | false)[] {
    const { lines, places } = this.#unreadable;
    const { serverUnknown } = this.#totals;
    return [
      this.#sampling.oneIn > 1 &&
        `They are sampled at one packet in ${this.#sampling.oneIn}, so a quiet connection can be missing.`,
      this.#sampling.isUnstated &&
        "Network Observability samples one packet in 50 by default, and these records do not state their rate, so a quiet connection can be missing.",
      this.#lost.events > 0 && `The recorder lost ${counted(this.#lost.events, "event")}.`,
      this.#lost.isUncounted && "The recorder lost events, and did not say how many.",
      this.#untimed > 0 &&
        this.#untimed < this.records &&
        `That period leaves out ${counted(this.#untimed, "record")} without a time.`,
      lines > 0 &&
        `${counted(lines, "line")} could not be read: ${places.join(", ")}${lines > places.length ? " and more" : ""}.`,
      this.#unanswered > 0 &&
        `The result leaves out ${counted(this.#unanswered, "TCP connection")} that got no answer, as when a policy refuses one or nothing listens.`,
      serverUnknown > 0 &&
        `For ${counted(serverUnknown, "connection")} the records do not show which end is the server.`,
      unnamed > 0 &&
        `For ${counted(unnamed, "connection")} neither address is that of a known pod. Give --cluster, or --files with a dump of the pods, from the time of the recording.`,
      this.#clusters.size > 1 &&
        `They were recorded in several clusters (${someOf([...this.#clusters].sort())}), whose namespaces are counted together.`,
      this.skippedFiles.length > 0 &&
        `These files were passed over, as their names are not those of logs: ${someOf(this.skippedFiles, PLACES_NAMED)}.`,
    ];
  }
}
