import { median, NSJOIN, timed } from "./measure.ts";
import { type Section, seconds, times } from "./section.ts";

export const startup: Section = {
  name: "startup",
  description: "check --stack dev against a bare node -e 0",
  run() {
    // Taking turns spreads any other load on the machine over both.
    const turns = Array.from({ length: 15 }, () => ({
      bare: timed(process.execPath, ["-e", "0"]),
      check: timed(process.execPath, [NSJOIN, "check", "--stack", "dev"]),
    }));
    const bare = median(turns.map((turn) => turn.bare)).seconds;
    const check = median(turns.map((turn) => turn.check)).seconds;
    return [
      { name: "node -e 0", value: seconds(bare) },
      { name: "check", value: seconds(check) },
      { name: "slower by", value: times(check / bare), target: { text: "at most 10", met: check / bare <= 10 } },
    ];
  },
};
