import { median, NSJOIN, timed } from "./measure.ts";
import { atMost, type Section, seconds, sized } from "./section.ts";

export const startup: Section = {
  name: "startup",
  description: "check --stack dev against a bare node -e 0",
  run() {
    // Taking turns spreads any other load on the machine over both.
    const turns = Array.from({ length: sized(15) }, () => ({
      bare: timed(process.execPath, ["-e", "0"]),
      check: timed(process.execPath, [NSJOIN, "check", "--stack", "dev"]),
    }));
    const bare = median(turns.map((turn) => turn.bare)).seconds;
    const check = median(turns.map((turn) => turn.check)).seconds;
    return [
      { name: "`node -e 0`, median of 15", value: seconds(bare) },
      { name: "`check --stack dev`", value: seconds(check) },
      atMost("ratio", check / bare, 10),
    ];
  },
};
