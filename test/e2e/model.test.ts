import { test } from "vitest";
import { useWorld } from "./harness/world.ts";
import { describeFailure, playSequence } from "./model/player.ts";

// `npm run test:model` plays many more sequences, and replays any one by its seed.
const world = useWorld();
const SEEDS = (process.env.NSJOIN_SEEDS ?? "1,2").split(",").map(Number);
const STEPS = 2;

test.concurrent.for(SEEDS)(
  "through the edits, flags and faults of seed %i, no namespace is opened or deleted by surprise, and a plain up recovers",
  async (seed, { expect }) => {
    const outcome = await playSequence(world, seed, STEPS);
    expect(outcome.broken, describeFailure(seed, outcome)).toEqual([]);
    expect(outcome.runs).toBeGreaterThan(STEPS);
  },
);
