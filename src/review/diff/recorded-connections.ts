import { coverageInWords } from "../../reach/traffic/coverage.ts";
import type { CutTraffic } from "../../reach/traffic/cut.ts";
import { counted } from "../../wording.ts";
import type { LeadingSection } from "./report.ts";
import { table } from "./tables.ts";

/** The recorded connections that a change cuts, as the first thing that a reviewer reads. */
export function cutTrafficSection({ cut, coverage }: CutTraffic): LeadingSection {
  const rows = cut.map(({ from, to, port, count, lastSeen, isCertain }) => [
    from,
    to,
    port,
    String(count),
    lastSeen ?? "unknown",
    isCertain ? "cut" : "may be cut",
  ]);
  return {
    headline:
      cut.length > 0
        ? `The change cuts, or may cut, ${counted(cut.length, "recorded connection")}.`
        : "The change cuts none of the recorded connections.",
    tables:
      cut.length > 0
        ? [table("Recorded connections", ["From", "To", "Port", "Count", "Last seen", "Outcome"], rows)]
        : [],
    notes: coverageInWords(coverage),
  };
}
