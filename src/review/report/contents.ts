import type { PortSet } from "../../reach/connections/ports.ts";
import type { Caveat } from "../../reach/snapshot/snapshot.ts";
import type { Concern } from "../../rules/concerns.ts";
import type { Consent } from "../../stack/model/consent.ts";
import type { Severity } from "../../stack/model/finding.ts";
import type { PackedSnapshot } from "./packed-snapshot.ts";

/**
 * All that a report's file holds. It has policies and no pairs: the page runs the evaluator on the policies, so the
 * file grows with the source, however many namespaces can reach each other.
 */
export interface Report {
  /** In milliseconds since 1970, as are the other times. */
  readonly madeAt: number;
  readonly environments: readonly ReportedEnvironment[];
}

/** One cluster, as its stacks declare it or as it was read. */
export interface ReportedEnvironment {
  readonly name: string;
  /** What was read, as a sentence. */
  readonly source: string;
  readonly network: PackedSnapshot;
  /** Whether a namespace that the source lacks can be taken not to exist. */
  readonly listsNamespaces: boolean;
  readonly namespaces: ReadonlyMap<string, NamespaceFacts>;
  /**
   * By `namespace/policy`, for the policies of which there is more to say than their name and their namespace's line.
   * A policy of another API is here by its kind and name, and a join to an external gate by its `pairKey`.
   */
  readonly causes: ReadonlyMap<string, Cause>;
  /** By stack, in the order of their rules. */
  readonly systemPeers: ReadonlyMap<string, readonly Cause[]>;
  readonly gates: readonly GateEntry[];
  readonly attention: Attention;
  readonly findings: readonly RuleFindings[];
  /** The parts of the source that could not be read, each as a sentence. */
  readonly notJudged: readonly string[];
  readonly caveats: readonly Caveat[];
  readonly flows?: Flows;
}

export interface NamespaceFacts {
  readonly contact?: string;
  /** The stack that declares it, or that the cluster names as its owner. */
  readonly owner?: string;
  readonly where?: Line;
  /** Whether that line is a stack's, and not a manifest's. */
  readonly isDeclared?: true;
  /** Present if it is global. */
  readonly global?: Cause;
  /** Present if its stack leaves it without policies. */
  readonly unisolated?: Cause;
  /** Present if it may reach the API server, whose addresses only a cluster can give. */
  readonly apiServer?: Cause;
}

export interface Line {
  /** Such as `stacks/Pulumi.dev.yaml:14`. */
  readonly text: string;
  readonly url?: string;
}

/** What lets some traffic through, or stops it. */
export interface Cause {
  /** Such as `gate payments/postgres` or `policy allow-metrics`. */
  readonly what: string;
  /** The namespace that holds it, unless `what` says so. */
  readonly holder?: string;
  readonly where?: Line;
  readonly reason?: string;
  readonly until?: number;
  /** Which rule of a policy it is, and whom that names. */
  readonly rule?: string;
  /** The gate, as `target/gate`, if this is a gate. */
  readonly gate?: string;
}

export interface GateEntry {
  readonly target: string;
  readonly gate: string;
  readonly description?: string;
  /** Its ports and pods in words. Absent if the source lacks its policy. */
  readonly admits?: string;
  readonly consent: Consent;
  readonly where?: Line;
  readonly joiners: readonly Joiner[];
  /** The YAML that joins it, and the YAML that a stack needs which does not declare the target. */
  readonly paste: { readonly join: string; readonly external: string };
}

export interface Joiner {
  readonly name: string;
  readonly direction: string;
  readonly cause: Cause;
}

export interface Attention {
  /** The namespaces that admit every other namespace, on some port. */
  readonly open: readonly OutsideOpening[];
  /** The namespaces that admit public addresses. */
  readonly internet: readonly OutsideOpening[];
  /** Absent if no stack was read, or none has an expectation. */
  readonly expectations?: readonly BrokenExpectation[];
  /** Absent if no cluster was read, since only a cluster records grants. */
  readonly grants?: readonly GrantInForce[];
  readonly lapsing: readonly Lapsing[];
}

/** A way in that is open to a party which is no namespace of the source. */
export interface OutsideOpening {
  readonly from: string;
  readonly to: string;
  /** False if its ports or its addresses are unknown. */
  readonly isCertain: boolean;
}

export interface BrokenExpectation {
  /** False if the expectation could not be judged. */
  readonly isCertain: boolean;
  readonly message: string;
  readonly where?: Line;
}

interface GrantInForce {
  readonly joiner: string;
  /** As `target/gate`. */
  readonly gate: string;
  readonly until: number;
  readonly by: string;
  readonly reason: string;
}

export interface Lapsing {
  /** A namespace or, for a waiver, a pattern of them. */
  readonly namespace: string;
  readonly what: string;
  readonly at: number;
  readonly reason?: string;
  readonly where?: Line;
}

export interface RuleFindings {
  readonly concern: Concern;
  readonly rule: string;
  readonly description?: string;
  readonly fix?: string;
  readonly found: readonly Found[];
}

export interface Found {
  readonly severity: Severity | "waived";
  /** Empty for a finding about the whole cluster. */
  readonly namespace: string;
  readonly name: string;
  readonly message: string;
}

export interface Flows {
  /** What the recording covers, in sentences. */
  readonly coverage: readonly string[];
  /** By `pairKey`. */
  readonly used: ReadonlyMap<string, Use>;
}

export interface Use {
  /** Empty if the traffic was seen only at a Service, whose port is not the pod's. */
  readonly ports: PortSet;
  readonly count: number;
  readonly last?: number;
}

export function pairKey(from: string, to: string): string {
  return `${from} > ${to}`;
}

/** A join, a namespace or a waiver that ends within this many days is about to lapse. */
export const NOTICE_DAYS = 14;
