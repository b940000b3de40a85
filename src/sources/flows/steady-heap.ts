import { setFlagsFromString } from "node:v8";

/**
 * Runs a job that makes much garbage and keeps little. Left to itself, V8 answers such a job by growing its heap to
 * several times the live data, the more the longer the job runs.
 */
export async function withSteadyHeap<Result>(job: () => Promise<Result>): Promise<Result> {
  setFlagsFromString("--semi-space-growth-factor=1 --heap-growing-percent=50");
  try {
    return await job();
  } finally {
    setFlagsFromString("--semi-space-growth-factor=2 --heap-growing-percent=0");
  }
}
