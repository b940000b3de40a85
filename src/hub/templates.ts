import { OPTIONAL_ANNOTATIONS } from "../stack/lifecycle/drift.ts";
import { allPolicies, namespaceManifests } from "../stack/manifests/stack.ts";
import * as key from "../stack/model/labels.ts";
import { DEFAULT_POLICY_NAMES } from "../stack/model/names.ts";
import type { Namespace, Stack } from "../stack/model/stack.ts";

/**
 * The two jobs that need to see a managed cluster, as Go templates for it to run. Each is one line of data, which holds
 * only names, and a constant program. The programs keep to Go's own functions and the few that every controller has.
 */

/** What `preflight` refuses on a cluster: namespaces that may not be taken, and targets and peers that are unfit. */
export function checkTemplate({ owner, namespaces, external, systemPeers }: Stack): string {
  const adopt = namespaces.map((namespace) => [namespace.name, adoption(namespace)]);
  const peers = systemPeers
    .map(({ namespace }) => namespace)
    .filter((peer) => !namespaces.some(({ name }) => name === peer));
  const joins = namespaces.flatMap(({ joins }) => joins).filter(({ to }) => external.includes(to));
  const targets = [...Map.groupBy(joins, ({ to }) => to)].map(([name, to]) => [
    name,
    [...new Set(to.map(({ gate }) => gate))].sort(),
  ]);
  const data = { owner, adopt: Object.fromEntries(adopt), targets: Object.fromEntries(targets) };
  return dataLine({ ...data, peers: [...new Set(peers)].sort() }) + CHECK;
}

/** In place of "false", for a namespace that is deleted by default, and so must never have been adopted. */
const NEVER_ADOPTED = "never";

function adoption({ adopt, reclaim, isReclaimWritten }: Namespace): string {
  if (typeof adopt === "object") return adopt.from;
  return reclaim === "delete" && !isReclaimWritten ? NEVER_ADOPTED : String(adopt);
}

/** Takes away what the stack no longer declares, which `musthave` never does and pruning would do on deselection too. */
export function cleanupTemplate(stack: Stack): string {
  const declared = stack.namespaces.map((namespace) => {
    const manifests = namespaceManifests(namespace, stack);
    const { labels = {}, annotations = {} } = manifests.namespace.metadata;
    const keys = [
      ...Object.keys(labels).filter(key.grantsAccess),
      ...Object.keys(annotations).filter((name) => ENDING_ANNOTATIONS.includes(name)),
    ];
    const policies = allPolicies(manifests)
      .map(({ metadata }) => metadata.name)
      .filter((name) => !DEFAULT_POLICY_NAMES.includes(name));
    return [namespace.name, [keys.join(" "), policies.join(" ")]];
  });
  return dataLine({ owner: stack.owner, declared: Object.fromEntries(declared) }) + CLEANUP;
}

/** Whether a template is one of these two, neither of which can write a NetworkPolicy. */
export function isOwnTemplate(text: string): boolean {
  const program = text.replace(/^\{\{- \$stack := fromJson `[^`]*` \}\}/, "");
  return program === CHECK || program === CLEANUP;
}

function dataLine(data: object): string {
  const json = JSON.stringify(data).replace(/[`$]|\{(?=\{)/g, (mark) => `\\u00${mark.charCodeAt(0).toString(16)}`);
  return `{{- $stack := fromJson \`${json}\` }}`;
}

const ENDING_ANNOTATIONS = [...OPTIONAL_ANNOTATIONS, key.RELEASED, key.CLAIM];

const quoted = (words: readonly string[]) => words.map((word) => JSON.stringify(word)).join(" ");

/** Go's `index` fails on a map that is absent. */
const read = (object: string, field: "labels" | "annotations", name: string) =>
  `(default "" (index (default (fromJson "{}") ${object}.metadata.${field}) "${name}"))`;

/** No namespace can have such a name, so this changes nothing in either mode, and the hub shows the name. */
const violation = (format: string, values = "$live.metadata.name") => `
- complianceType: musthave
  objectDefinition: { apiVersion: v1, kind: Namespace, metadata: { name: {{ printf "nsjoin: ${format}" ${values} | printf "%q" }} } }`;

const CHECK = `
{{- range $live := (lookup "v1" "Namespace" "" "").items }}
{{- with $adopt := index $stack.adopt $live.metadata.name }}
{{- $holder := ${read("$live", "annotations", key.OWNER)} }}
{{- $last := ${read("$live", "annotations", key.RELEASED)} }}
{{- $heir := ${read("$live", "annotations", key.HAND_TO)} }}
{{- if $holder }}
{{- if not (or (eq $holder $stack.owner) (and (eq $holder $adopt) (eq $heir $stack.owner))) }}${violation("%s belongs to another stack")}
{{- else if and (eq $adopt "${NEVER_ADOPTED}") ${read("$live", "annotations", key.ADOPTED)} }}${violation("%s was adopted and without adopt needs reclaim")}
{{- end }}
{{- else if $last }}
{{- if not (eq $last $stack.owner $adopt) }}${violation("%s was released by another stack and needs adopt.from")}
{{- end }}
{{- else if ne $adopt "true" }}${violation("%s exists without an owner and needs adopt")}
{{- end }}
{{- end }}
{{- end }}
{{- range $name := $stack.peers }}
{{- with $live := lookup "v1" "Namespace" "" $name }}
{{- if eq ${read("$live", "labels", key.LIFETIME_LABEL)} "short-lived" }}${violation("%s is short-lived and cannot be a system peer")}
{{- end }}
{{- end }}
{{- end }}
{{- range $name, $gates := $stack.targets }}
{{- $open := "" }}
{{- with $live := lookup "v1" "Namespace" "" $name }}
{{- if and (not $live.metadata.deletionTimestamp) (ne ${read("$live", "labels", key.LIFETIME_LABEL)} "short-lived") (ne ${read("$live", "annotations", key.OWNER)} $stack.owner) }}
{{- $open = ${read("$live", "annotations", key.GATES)} }}
{{- end }}
{{- end }}
{{- range $gate := $gates }}
{{- if not (contains (printf ",%s," $gate) (printf ",%s," $open)) }}${violation("%s is not a long-lived namespace of another stack with the gate %s", "$name $gate")}
{{- end }}
{{- end }}
{{- end }}
`;

/**
 * A label can be removed only by listing all the others, so the live ones are copied. `%q` keeps each one text.
 * A namespace that has left loses its owner only once its gates are gone, since nothing would look at it afterwards.
 */
const CLEANUP = `
{{- range $live := (lookup "v1" "Namespace" "" "").items }}
{{- if and (eq ${read("$live", "annotations", key.OWNER)} $stack.owner) (not $live.metadata.deletionTimestamp) }}
{{- $name := $live.metadata.name }}
{{- $declared := index $stack.declared $name }}
{{- $isKept := eq (lower ${read("$live", "annotations", key.KEEP_NAMESPACE)}) "true" }}
{{- if and (not $declared) (not $isKept) (eq ${read("$live", "annotations", key.RECLAIM)} "delete") }}
- complianceType: mustnothave
  objectDefinition: { apiVersion: v1, kind: Namespace, metadata: { name: {{ printf "%q" $name }} } }
{{- else }}
{{- $keys := "" }}{{ $policies := "" }}{{ $hasStrays := false }}
{{- if $declared }}{{ $keys = printf " %s " (index $declared 0) }}{{ $policies = printf " %s " (index $declared 1) }}{{ end }}
{{- range $policy := (lookup "networking.k8s.io/v1" "NetworkPolicy" $name "").items }}
{{- $isOwn := eq ${read("$policy", "labels", key.MANAGED_BY_LABEL)} "nsjoin" }}
{{- $stays := or (eq $policy.metadata.name ${quoted(DEFAULT_POLICY_NAMES)}) (contains (printf " %s " $policy.metadata.name) $policies) }}
{{- if and $isOwn (not $stays) (or $declared ${read("$policy", "annotations", key.PART)}) }}
{{- $hasStrays = true }}
- complianceType: mustnothave
  objectDefinition: { apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: { namespace: {{ printf "%q" $name }}, name: {{ printf "%q" $policy.metadata.name }} } }
{{- end }}
{{- end }}
{{- $releases := not (or $declared $hasStrays) }}
{{- $changes := $releases }}{{ $labels := "" }}{{ $annotations := "" }}
{{- range $key, $value := $live.metadata.labels }}
{{- if and (or (eq $key "${key.GLOBAL_LABEL}") (contains "${key.gateLabel("", "")}" $key)) (not (contains (printf " %s " $key) $keys)) }}
{{- $changes = true }}
{{- else }}{{ $labels = printf "%s%q: %q, " $labels $key $value }}{{ end }}
{{- end }}
{{- range $key, $value := $live.metadata.annotations }}
{{- if or (and (eq $key ${quoted(ENDING_ANNOTATIONS)}) (not (contains (printf " %s " $key) $keys))) (and $releases (eq $key ${quoted([key.OWNER, key.RECLAIM])})) }}
{{- $changes = true }}
{{- else }}{{ $annotations = printf "%s%q: %q, " $annotations $key $value }}{{ end }}
{{- end }}
{{- if $releases }}{{ $annotations = printf "%s%q: %q" $annotations "${key.RELEASED}" $stack.owner }}{{ end }}
{{- if $changes }}
- complianceType: musthave
  metadataComplianceType: mustonlyhave
  objectDefinition:
    apiVersion: v1
    kind: Namespace
    metadata: { name: {{ printf "%q" $name }}, labels: { {{ $labels }} }, annotations: { {{ $annotations }} } }
{{- end }}
{{- end }}
{{- end }}
{{- end }}
`;
