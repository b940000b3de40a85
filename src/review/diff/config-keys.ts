/**
 * How `diff` shows a change to a config key:
 * - `access`: by the connections that it opens or closes, so that another spelling of the same access is no change;
 * - `namespace`: in the table of namespaces;
 * - `setting`: as its old and new value, which goes for every key below it too;
 * - `harmless`: not at all, for the reason given.
 */
export type ShownAs = "access" | "namespace" | "setting" | { readonly harmless: string };

export type KeyTable = Readonly<Record<string, ShownAs>>;

const SHOWN_BY_OUTCOME = { harmless: "It only says where keys come from, and those keys are compared." };

/** A key that is missing from these tables is shown as a setting, and fails the test that reads the schema. */
export const STACK_KEYS: KeyTable = {
  namespaces: "namespace",
  profiles: "setting",
  platform: "setting",
  defaults: "setting",
  dns: "setting",
  apiServer: "setting",
  external: "setting",
  systemPeers: "setting",
  expect: "setting",
  waivers: "setting",
  tower: "setting",
  guard: "setting",
  projects: "setting",
  rancher: "setting",
  cluster: "setting",
  enforcement: "setting",
  hub: "setting",
  closeGates: "setting",
  include: SHOWN_BY_OUTCOME,
  resources: { harmless: "Both forms create the same objects." },
  teardownTimeout: { harmless: "It only limits how long a run waits for a deletion." },
};

/** The keys of one namespace. `*` stands for the name of a gate or a join. */
export const NAMESPACE_KEYS: KeyTable = {
  lifetime: "namespace",
  reclaim: "namespace",
  handTo: "namespace",
  global: "access",
  inside: "access",
  admit: "access",
  expose: "access",
  policies: "access",
  egress: "access",
  "egress.cidrs": "access",
  "egress.to": "access",
  // The API server's addresses are often known only to the cluster.
  "egress.apiServer": "setting",
  "gates.*.pods": "access",
  "gates.*.ports": "access",
  "gates.*.from": "access",
  "gates.*.reachJoiners": "access",
  "gates.*.allow": "setting",
  "gates.*.deny": "setting",
  "joins.*.to": "access",
  "joins.*.gate": "access",
  "joins.*.direction": "access",
  "joins.*.pods": "access",
  "joins.*.ports": "access",
  "joins.*.targetPods": "access",
  "joins.*.strategy": "access",
  "joins.*.expires": "setting",
  "joins.*.reason": "setting",
  labels: "setting",
  annotations: "setting",
  quota: "setting",
  limits: "setting",
  expires: "setting",
  ttl: "setting",
  adopt: "setting",
  isolate: "setting",
  reopen: "setting",
  project: "setting",
  profile: SHOWN_BY_OUTCOME,
  overlay: SHOWN_BY_OUTCOME,
  drop: SHOWN_BY_OUTCOME,
};

/** Writing one of these values, or removing it, changes nothing. */
export const DEFAULT_VALUES: Readonly<Record<string, unknown>> = {
  platform: "kubernetes",
  "defaults.direction": "outbound",
  "defaults.strategy": "native",
  "defaults.egress": "open",
  "egress.apiServer": false,
  adopt: false,
  isolate: true,
  reopen: false,
};
