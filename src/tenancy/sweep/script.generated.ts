// npm run generate makes this from src/cluster/sweep/main.ts. Do not edit it.
export const SWEEP_SCRIPT = `import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import https from 'node:https';
import { text } from 'node:stream/consumers';

const DAY_MS = 86_400_000;
const DATE_OR_INSTANT = /^(\\d{4}-\\d\\d-\\d\\d)(T([01]\\d|2[0-3]):\\d\\d:\\d\\d(\\.\\d+)?(Z|[+-]\\d\\d:\\d\\d))?$/;
function expiryMs(expires) {
  const [, date = ""] = DATE_OR_INSTANT.exec(expires) ?? [];
  if (!new Date(date).toJSON()?.startsWith(date))
    return Number.NaN;
  return Date.parse(expires) + (expires.includes("T") ? 0 : DAY_MS);
}

const MANAGED_BY_LABEL = "app.kubernetes.io/managed-by";
const MANAGED = { [MANAGED_BY_LABEL]: "nsjoin" };
const CLAIM = "nsjoin/claim";
const PART = "nsjoin/part";
const GATE_DOMAIN = ".gate.nsjoin/";
function gateLabel(target, gate) {
  return \`\${target}\${GATE_DOMAIN}\${gate}\`;
}
function parseGateLabel(key) {
  const [target, gate] = key.split(GATE_DOMAIN);
  return target && gate ? { target, gate } : undefined;
}
const JOIN_RECORD_DOMAIN = ".join.nsjoin/";
function joinRecordKey(target, gate) {
  return \`\${target}\${JOIN_RECORD_DOMAIN}\${gate}\`;
}
function isManaged({ metadata }) {
  return metadata.labels?.[MANAGED_BY_LABEL] === MANAGED[MANAGED_BY_LABEL];
}

function requirements(selector) {
  const all = [];
  for (const [key, value] of Object.entries(selector?.matchLabels ?? {}))
    all.push({ key, operator: "In", values: [value] });
  return selector?.matchExpressions ? all.concat(selector.matchExpressions) : all;
}
function selectorKey(selector) {
  const parts = requirements(selector).map(({ key, operator, values = [] }) => [key, operator, ...values.toSorted()]);
  return JSON.stringify(parts.sort());
}

function quote(value) {
  const text = JSON.stringify(value) ?? "nothing";
  return text.length > 100 ? \`\${text.slice(0, 99)}…\` : text;
}
function printable(text) {
  return text.replace(/(?!\\n)[\\p{Cc}\\p{Cf}]/gu, (character) => \`\\\\u{\${character.codePointAt(0)?.toString(16)}}\`);
}

const ALLOW_SYSTEM = "allow-from-system";
const MAX_LENGTH = 63;
function fitName(name) {
  return name.length <= MAX_LENGTH ? name : withHash(name, name, MAX_LENGTH);
}
function withHash(stem, identity, maxLength) {
  const hash = createHash("sha256").update(identity).digest("hex").slice(0, 10);
  return \`\${stem.slice(0, maxLength - hash.length - 1).replace(/[.-]+$/, "")}-\${hash}\`;
}
function joinPolicyName(prefix, target, gate) {
  const short = \`\${prefix}-\${target}\`;
  return fitName(gate === "default" && short !== ALLOW_SYSTEM ? short : \`\${short}.\${gate}\`);
}

const GRANT_DOMAIN = ".grant.nsjoin/";
const REVOCATION_DOMAIN = ".revoked.nsjoin/";
const ALL_REVOKED = "nsjoin/revoked";
const MAX_GRANT_DAYS = 30;
const CLOCK_SKEW_MS = 5 * 60_000;
function grantKey({ target, gate }) {
  return \`\${target}\${GRANT_DOMAIN}\${gate}\`;
}
function readRecord(text) {
  const { by, at, reason, until } = recordFields(text);
  const isTime = (value) => typeof value === "string" && value.includes("T") && !Number.isNaN(expiryMs(value));
  if (typeof by !== "string" || typeof reason !== "string" || !isTime(at))
    return undefined;
  if (until === undefined)
    return { by, at, reason };
  return isTime(until) ? { by, at, reason, until } : undefined;
}
const UNREADABLE = { by: "unknown", at: "an unknown time", reason: "Its record cannot be read" };
function recordedGrants(joiner) {
  return recordsUnder(GRANT_DOMAIN, joiner).flatMap(({ text, ...gate }) => {
    const record = readRecord(text);
    return record?.until ? [{ joiner: joiner.metadata.name, ...gate, ...record, until: record.until }] : [];
  });
}
function recordedRevocations(joiner) {
  const all = joiner.metadata.annotations?.[ALL_REVOKED];
  return [...(all === undefined ? [] : [{ text: all }]), ...recordsUnder(REVOCATION_DOMAIN, joiner)].map(({ text, ...gate }) => ({
    joiner: joiner.metadata.name,
    ...gate,
    ...(readRecord(text) ?? UNREADABLE),
  }));
}
function revocationsInForce(joiner, now) {
  return recordedRevocations(joiner).filter(({ until }) => !hasPassed(until, now));
}
function grantsInForce(joiner, now) {
  const revocations = revocationsInForce(joiner, now);
  return recordedGrants(joiner).filter((grant) => !hasEnded(grant, now) &&
    joiner.metadata.labels?.[gateLabel(grant.target, grant.gate)] === "outbound" &&
    !revocationOf(grant, revocations));
}
function hasEnded({ at, until }, now) {
  const start = Math.min(Date.parse(at), now + CLOCK_SKEW_MS);
  return hasPassed(until, now) || Date.parse(until) - start > MAX_GRANT_DAYS * DAY_MS;
}
function revocationOf({ target, gate }, revocations) {
  return revocations.find((revocation) => !revocation.target || (revocation.target === target && revocation.gate === gate));
}
function hasPassed(end, now) {
  return end !== undefined && expiryMs(end) <= now;
}
function recordsUnder(domain, { metadata }) {
  return Object.entries(metadata.annotations ?? {}).flatMap(([key, text]) => {
    const [target, gate] = key.split(domain);
    return target && gate ? [{ target, gate, text }] : [];
  });
}
function recordFields(text) {
  return parseRecord({ parse: Object }, text) ?? {};
}
function parseRecord(schema, text) {
  try {
    return schema.parse(JSON.parse(text));
  }
  catch {
    return undefined;
  }
}

function joinedGates({ namespace }) {
  return Object.keys(namespace.metadata.labels ?? {}).flatMap((key) => parseGateLabel(key) ?? []);
}
function withoutJoins(contents, gates) {
  if (gates.length === 0)
    return contents;
  const { namespace, policies } = contents;
  const keys = new Set(gates.flatMap(({ target, gate }) => [gateLabel(target, gate), joinRecordKey(target, gate)]));
  const without = (map = {}) => Object.fromEntries(Object.entries(map).filter(([key]) => !keys.has(key)));
  const { labels, annotations } = namespace.metadata;
  return {
    namespace: {
      ...namespace,
      metadata: { ...namespace.metadata, labels: without(labels), annotations: without(annotations) },
    },
    policies: policies.filter((policy) => !gates.some((gate) => isPolicyOfJoin(policy, gate))),
  };
}
function isJoinPolicy(policy) {
  return isManaged(policy) && policy.metadata.annotations?.[PART] === "join";
}
function isPolicyOfJoin(policy, gate) {
  return isJoinPolicy(policy) && isJoinPolicyName(policy.metadata.name, gate);
}
function isJoinPolicyName(name, { target, gate }) {
  return name === joinPolicyName("allow-from", target, gate) || name === joinPolicyName("allow-to", target, gate);
}
function withoutRevokedJoins(contents, now) {
  const revocations = revocationsInForce(contents.namespace, now);
  const named = revocations.flatMap(({ target, gate }) => (target && gate ? { target, gate } : []));
  const rest = withoutJoins(contents, [
    ...named,
    ...joinedGates(contents).filter((it) => revocationOf(it, revocations)),
  ]);
  const isAllRevoked = named.length < revocations.length;
  return isAllRevoked ? { ...rest, policies: rest.policies.filter((policy) => !isJoinPolicy(policy)) } : rest;
}

function recordedExpiry({ metadata }, { target, gate }) {
  const { expires } = recordFields(metadata.annotations?.[joinRecordKey(target, gate)] ?? "{}");
  return typeof expires === "string" ? expires : undefined;
}
function lapsedJoins(namespace, now) {
  const revocations = revocationsInForce(namespace, now);
  const granted = new Set(grantsInForce(namespace, now).map(grantKey));
  const hasRecord = ({ target, gate }) => namespace.metadata.annotations?.[joinRecordKey(target, gate)];
  const labelled = joinedGates({ namespace });
  const halfEnded = recordsUnder(JOIN_RECORD_DOMAIN, namespace)
    .map(({ target, gate }) => ({ target, gate }))
    .filter(({ target, gate }) => namespace.metadata.labels?.[gateLabel(target, gate)] === undefined);
  return [...labelled, ...halfEnded].flatMap((gate) => {
    const join = { joiner: namespace.metadata.name, ...gate };
    if (revocationOf(gate, revocations))
      return { ...join, why: "it is revoked" };
    const expires = recordedExpiry(namespace, gate);
    if (granted.has(grantKey(gate)))
      return [];
    if (hasPassed(expires, now))
      return { ...join, why: \`it expired at \${expires}\` };
    const isOverlong = (grant) => grantKey(grant) === grantKey(gate) &&
      !hasPassed(grant.until, now) &&
      hasEnded(grant, now) &&
      (!hasRecord(gate) || grant.until === expires);
    return recordedGrants(namespace).some(isOverlong)
      ? { ...join, why: \`its grant has no end within \${MAX_GRANT_DAYS} days\` }
      : [];
  });
}
function describeLapsedJoin({ joiner, target, gate, why }) {
  return \`the join of \${joiner} to \${target}/\${gate}, as \${why}\`;
}

class Failure extends Error {
}

const FIELD_MANAGER = "nsjoin";
const NAMESPACES = "/api/v1/namespaces";
function namespacePath(name) {
  return \`\${NAMESPACES}/\${name}\`;
}
function policiesPath(namespace) {
  return \`/apis/networking.k8s.io/v1/namespaces/\${namespace}/networkpolicies\`;
}
function policyPath({ namespace, name }) {
  return \`\${policiesPath(namespace)}/\${name}\`;
}

function policyTypes(spec) {
  if (spec.policyTypes?.length)
    return spec.policyTypes;
  return spec.egress?.length ? ["Ingress", "Egress"] : ["Ingress"];
}
function sameSpec(a, b) {
  return canonicalText(a) === canonicalText(b);
}
const canonicalTexts = new Map();
function canonicalText(spec) {
  const written = JSON.stringify(spec);
  const text = canonicalTexts.get(written) ?? JSON.stringify(canonical(spec));
  canonicalTexts.set(written, text);
  return text;
}
function canonical(spec) {
  return {
    pods: canonicalSelector(spec.podSelector ?? {}),
    types: unordered(policyTypes(spec)),
    ingress: unordered(spec.ingress?.map(({ from, ports }) => canonicalRule(from, ports))),
    egress: unordered(spec.egress?.map(({ to, ports }) => canonicalRule(to, ports))),
  };
}
function canonicalRule(peers, ports) {
  return [
    unordered(peers?.map(({ namespaceSelector, podSelector, ipBlock }) => [
      canonicalSelector(namespaceSelector),
      canonicalSelector(podSelector),
      ipBlock && [ipBlock.cidr, unordered(ipBlock.except)],
    ])),
    unordered(ports?.map(({ protocol, port, endPort }) => [protocol ?? "TCP", port, endPort])),
  ];
}
function canonicalSelector(selector) {
  return selector && selectorKey(selector);
}
function unordered(items) {
  return (items ?? []).map((item) => JSON.stringify(item)).sort();
}

class ApiError extends Failure {
  status;
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}
function hasStatus(error, ...statuses) {
  return error instanceof ApiError && statuses.includes(error.status);
}

const TRIES = 5;
const HUB_MANAGER = "config-policy-controller";
function isEnforcedByHub({ metadata }) {
  if (metadata.annotations?.[CLAIM])
    return false;
  return metadata.managedFields?.some(({ manager }) => manager.startsWith(HUB_MANAGER)) ?? false;
}
async function readNamespace(client, name) {
  const namespace = await client.get(namespacePath(name));
  if (!namespace)
    throw new Failure(\`The cluster of context \${quote(client.context)} has no namespace \${quote(name)}.\`);
  return namespace;
}
async function changeJoiner(client, name, decide) {
  for (let tries = 1;; tries++) {
    const namespace = await readNamespace(client, name);
    if (isEnforcedByHub(namespace)) {
      throw new Failure(\`A hub enforces \${quote(name)}, and would undo this at once. Change the hub's stack instead.\`);
    }
    const live = { namespace, policies: await client.list(policiesPath(name)) };
    const decision = await decide(live);
    try {
      await write(client, live, decision.wanted);
      return decision;
    }
    catch (error) {
      if (!hasStatus(error, 409) || tries === TRIES)
        throw error;
    }
  }
}
async function write(client, live, wanted) {
  const staying = new Set(wanted.policies.map(({ metadata }) => metadata.name));
  const ending = live.policies.filter(({ metadata }) => !staying.has(metadata.name));
  const records = Object.entries(ending.length > 0 ? (live.namespace.metadata.annotations ?? {}) : {}).filter(([key]) => (key.includes(JOIN_RECORD_DOMAIN) || key.includes(GRANT_DOMAIN)) && !wanted.namespace.metadata.annotations?.[key]);
  const first = annotated(wanted, Object.fromEntries(records), []);
  const written = await patchNamespace(client, live.namespace, first.namespace);
  const added = wanted.policies.filter(({ metadata, spec }) => {
    const existing = live.policies.find((policy) => policy.metadata.name === metadata.name);
    return !existing || !sameSpec(existing.spec, spec);
  });
  try {
    for (const policy of added)
      await client.apply(policyPath(policy.metadata), policy);
  }
  catch (error) {
    await patchNamespace(client, written, live.namespace);
    throw error;
  }
  for (const { metadata } of ending) {
    await client.delete(policyPath(metadata)).catch((error) => {
      throw new Failure(\`The join's label is removed, but its policy \${metadata.namespace}/\${metadata.name} is still there. \` +
        \`Delete the policy, or run pulumi up.\\n\${error.message}\`);
    });
  }
  const keys = records.map(([key]) => key);
  await patchNamespace(client, written, annotated({ namespace: written, policies: [] }, {}, keys).namespace);
}
async function patchNamespace(client, from, to) {
  const labels = mergePatch(from.metadata.labels, to.metadata.labels);
  const annotations = mergePatch(from.metadata.annotations, to.metadata.annotations);
  if (Object.keys({ ...labels, ...annotations }).length === 0)
    return from;
  const { name, resourceVersion } = from.metadata;
  return client.patch(namespacePath(name), { metadata: { resourceVersion, labels, annotations } });
}
function mergePatch(from = {}, to = {}) {
  const changed = Object.keys({ ...from, ...to }).filter((key) => from[key] !== to[key]);
  return Object.fromEntries(changed.map((key) => [key, to[key] ?? null]));
}
function annotated(contents, set, removed) {
  const { namespace } = contents;
  const kept = Object.entries(namespace.metadata.annotations ?? {}).filter(([key]) => !removed.includes(key));
  const annotations = { ...Object.fromEntries(kept), ...set };
  return { ...contents, namespace: { ...namespace, metadata: { ...namespace.metadata, annotations } } };
}

function endLapsedJoins(client, isWanted, now = Date.now()) {
  const isDue = (live) => lapsedJoins(live, now).length + revocationsInForce(live, now).length > 0;
  return sweep(client, isWanted, isDue, (live) => planSweep(live, now));
}
function planSweep(live, now) {
  const ended = lapsedJoins(live.namespace, now);
  return { wanted: annotated(withoutRevokedJoins(withoutJoins(live, ended), now), {}, ended.map(grantKey)), ended };
}
async function sweep(client, isWanted, isDue, plan) {
  const swept = { ended: [], failed: [] };
  for (const live of await client.list(NAMESPACES)) {
    const { name, deletionTimestamp } = live.metadata;
    if (deletionTimestamp || isEnforcedByHub(live) || !isDue(live))
      continue;
    try {
      swept.ended.push(...(await changeJoiner(client, name, plan)).ended);
    }
    catch (error) {
      if (!(error instanceof Failure))
        throw error;
      swept.failed.push({ namespace: name, reason: error.message });
    }
  }
  return swept;
}

const ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";
const podClient = {
  context: "inClusterContext",
  get: (path) => request("GET", path).catch(unlessGone),
  async list(path) {
    const items = [];
    let next = "";
    do {
      const page = await request("GET", \`\${path}?limit=500&continue=\${encodeURIComponent(next)}\`);
      items.push(...page.items);
      next = page.metadata.continue;
    } while (next);
    return items;
  },
  patch: (path, patch) => request("PATCH", \`\${path}?fieldManager=\${FIELD_MANAGER}\`, patch),
  delete: (path, preconditions) => request("DELETE", path, { preconditions }).catch(unlessGone),
  apply: () => Promise.reject(new Failure("The sweep only takes joins away.")),
};
async function request(method, path, body) {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
  const payload = body ? JSON.stringify(body) : "";
  const headers = {
    authorization: \`Bearer \${readFileSync(\`\${ACCOUNT}/token\`, "utf8").trim()}\`,
    "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
    "content-length": Buffer.byteLength(payload),
  };
  const sent = https.request({ host, port, method, path, headers, ca: readFileSync(\`\${ACCOUNT}/ca.crt\`) });
  const [response] = await once(sent.end(payload), "response");
  const answer = await text(response);
  if (response.statusCode < 300)
    return JSON.parse(answer);
  throw new ApiError(response.statusCode, \`\${method} \${path} failed with \${response.statusCode}: \${answer.trim()}\`);
}
function unlessGone(error) {
  if (!hasStatus(error, 404))
    throw error;
  return undefined;
}

const { ended, failed } = await endLapsedJoins(podClient);
for (const join of ended)
  console.log(printable(\`Ended \${describeLapsedJoin(join)}\`));
for (const { namespace, reason } of failed) {
  console.error(printable(\`Could not sweep the namespace \${namespace}: \${reason}\`));
  process.exitCode = 1;
}
`;
