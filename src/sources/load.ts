import { Failure } from "../failure.ts";
import { type Snapshot, snapshotOf } from "../reach/snapshot.ts";
import type { LoadedStack } from "../stack/config/load.ts";
import type { Stack } from "../stack/model/stack.ts";

export interface SourceRequest {
  /** The folder of the Pulumi project. Paths in `files` are not relative to it. */
  readonly cwd: string;
  readonly stack?: readonly string[];
  readonly files?: readonly string[];
  readonly cluster?: boolean;
  readonly context?: string;
  /** Whether to read pods and pod templates too. */
  readonly workloads?: boolean;
}

export interface Source {
  /** What to judge: the stacks, laid over the files or the cluster. */
  readonly snapshot: Snapshot;
  /** The files or the cluster as they are, if either was asked for. */
  readonly observed?: Snapshot;
  readonly stacks: readonly LoadedStack[];
  /** The same stacks as `up` would apply them there: a cluster that only informs leaves adopted namespaces open. */
  readonly applied: readonly Stack[];
}

/** Reads what the source options name. Each reader is imported only if it is needed. */
export async function loadSource(request: SourceRequest): Promise<Source> {
  const { stack = [], files = [], cluster, context, workloads } = request;
  if (files.length > 0 && cluster) throw new Failure("Give either --files or --cluster, not both.");
  if (context !== undefined && !cluster) throw new Failure("--context needs --cluster.");
  if (files.length === 0 && !cluster) {
    if (stack.length === 0) throw new Failure("Name a source: --stack NAME, --files PATH or --cluster.");
    if (workloads) throw new Failure("A stack has no workloads. Add --files or --cluster, or leave out --workloads.");
  }

  const stacks = stack.length > 0 ? await readStacks(request.cwd, stack) : [];
  const observed = await observe(request, stacks);
  if (observed && stacks.length === 0) return { snapshot: observed, observed, stacks, applied: [] };
  const { stackSnapshot } = await import("../reach/stack-snapshot.ts");
  const { heldOpen, withOpen } = await import("../reach/held-open.ts");
  const applied = stacks.map(({ stack }) =>
    observed && !stack.hub ? withOpen(stack, heldOpen(stack, observed)) : stack,
  );
  return { snapshot: stackSnapshot(applied, observed), observed, stacks, applied };
}

async function readStacks(cwd: string, names: readonly string[]): Promise<LoadedStack[]> {
  const { loadStack } = await import("../stack/config/load.ts");
  const { projectOnDisk } = await import("./project-on-disk.ts");
  return [...new Set(names)].map((name) => loadStack(projectOnDisk(cwd), name));
}

async function observe(request: SourceRequest, stacks: LoadedStack[]): Promise<Snapshot | undefined> {
  if (request.files?.length) {
    const { readFiles } = await import("./files.ts");
    return snapshotOf(await readFiles(request.files, request));
  }
  if (!request.cluster) return undefined;
  const contexts = [...new Set(stacks.map(({ context }) => context))];
  if (request.context === undefined && contexts.length > 1) {
    throw new Failure(`The stacks name different contexts: ${contexts.join(", ")}. Choose one with --context.`);
  }
  const { readCluster } = await import("./cluster/snapshot.ts");
  const { Client } = await import("./cluster/client.ts");
  return snapshotOf(await readCluster(new Client(request.context ?? contexts[0]), request));
}
