import { Failure } from "../../failure.ts";
import { type Snapshot, snapshotOf } from "../../reach/snapshot/snapshot.ts";
import type { Recording } from "../../reach/traffic/recording.ts";
import { readFlows } from "../../sources/flows/read.ts";
import { loadSource, type SourceRequest } from "./source.ts";

interface FlowsRequest extends SourceRequest {
  readonly flows: readonly string[];
}

/** Reads `--flows`, with the pods and Services of `--cluster` or `--files` if the request names either. */
export async function loadFlows(request: FlowsRequest): Promise<{ recording: Recording; observed: Snapshot }> {
  if (request.flows.includes("-") && request.files?.includes("-")) {
    throw new Failure("Only one of --flows and --files can read standard input.");
  }
  const hasSource = request.cluster || request.files?.length || request.context || request.exclude?.length;
  const source = hasSource ? await loadSource({ ...request, workloads: true, services: true }) : undefined;
  const observed = source?.observed ?? snapshotOf({});
  return { recording: await readFlows(request.flows, observed), observed };
}
