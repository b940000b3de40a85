import { isOpenShiftNamespace } from "../stack/lifecycle/drift.ts";
import * as key from "../stack/model/labels.ts";
import type { Namespace, Stack } from "../stack/model/stack.ts";
import { dataLine, isOpenShiftName, quoted, read } from "./go-template.ts";

/**
 * What the checks before an apply refuse on a cluster: namespaces that may not be taken, and targets and peers that are
 * unfit. It restates `refusals`, and the hub's tests run the two against the same tables of cases.
 */
export function checkTemplate({ owner, namespaces, external, systemPeers }: Stack): string {
  const adopt = namespaces.map((namespace) => [namespace.name, adoption(namespace)]);
  const peers = systemPeers
    .map(({ namespace }) => namespace)
    .filter((peer) => !namespaces.some(({ name }) => name === peer));
  const outside = new Set(external);
  const joins = namespaces.flatMap(({ name, joins }) =>
    joins.filter(({ to }) => outside.has(to)).map(({ to, gate }) => ({ name, to, gate })),
  );
  const joinersByGate = (joinsOfTarget: typeof joins) =>
    [...Map.groupBy(joinsOfTarget, ({ gate }) => gate)].map(([gate, same]) => [gate, same.map(({ name }) => name)]);
  const targets = [...Map.groupBy(joins, ({ to }) => to)].map(([to, same]) => [
    to,
    Object.fromEntries(joinersByGate(same)),
  ]);
  const data = {
    owner,
    adopt: Object.fromEntries(adopt),
    undeletable: namespaces
      .filter(({ name, adopt, reclaim }) => isOpenShiftNamespace(name) && adopt && reclaim === "delete")
      .map(({ name }) => name),
    targets: Object.fromEntries(targets),
    peers: [...new Set(peers)].sort(),
  };
  return dataLine(data) + CHECK + (joins.length > 0 ? CHECK_CONSENT : "");
}

/** In place of "false", for a namespace that is deleted by default, and so must never have been adopted. */
const NEVER_ADOPTED = "never";

function adoption({ adopt, reclaim, isReclaimWritten }: Namespace): string {
  if (typeof adopt === "object") return adopt.from;
  return reclaim === "delete" && !isReclaimWritten ? NEVER_ADOPTED : String(adopt);
}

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
{{- end }}
{{- else if $last }}
{{- if not (eq $last $stack.owner $adopt) }}${violation("%s was released by another stack and needs adopt.from")}
{{- end }}
{{- else if ne $adopt "true" }}${violation("%s exists without an owner and needs adopt")}
{{- end }}
{{- if and (eq $adopt "${NEVER_ADOPTED}") ${read("$live", "annotations", key.ADOPTED)} }}${violation("%s was adopted and without adopt needs reclaim")}
{{- end }}
{{- if not (or (eq $holder $stack.owner) ${isOpenShiftName("$live.metadata.name")}) }}
{{- range $label, $value := $live.metadata.labels }}
{{- if eq $label ${quoted(Object.keys(key.OPENSHIFT_PEER_LABELS))} }}${violation("%s would lose its label %s", "$live.metadata.name $label")}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- range $name := $stack.undeletable }}
{{- with $live := lookup "v1" "Namespace" "" $name }}${violation("%s belongs to OpenShift and cannot have reclaim delete")}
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
{{- range $gate, $joiners := $gates }}
{{- if not (contains (printf ",%s," $gate) (printf ",%s," $open)) }}${violation("%s is not a long-lived namespace of another stack with the gate %s", "$name $gate")}
{{- end }}
{{- end }}
{{- end }}
`;

const matchesJoiner = `regexMatch (printf "^%s$" ($pattern | replace "*" ".*" | replace "?" ".")) $joiner`;
const isAbsent = (value: string) => `(eq (printf "%v" ${value}) "<nil>")`;

/** Only a stack that joins another stack's target needs this, and with it a controller that has `regexMatch`. */
const CHECK_CONSENT = `
{{- range $name, $gates := $stack.targets }}
{{- with $live := lookup "v1" "Namespace" "" $name }}
{{- $advertised := fromJson (default "{}" ${read("$live", "annotations", key.CONSENT)}) }}
{{- range $gate, $joiners := $gates }}
{{- $consent := default (fromJson "{}") (index (default (fromJson "{}") $advertised) $gate) }}
{{- range $joiner := $joiners }}
{{- $isAllowed := and (not ${isAbsent("$advertised")}) ${isAbsent('(index $consent "allow")')} }}
{{- range $pattern := index $consent "allow" }}{{ if ${matchesJoiner} }}{{ $isAllowed = true }}{{ end }}{{ end }}
{{- range $pattern := index $consent "deny" }}{{ if ${matchesJoiner} }}{{ $isAllowed = false }}{{ end }}{{ end }}
{{- if not $isAllowed }}${violation("%s is not allowed to join %s/%s", "$joiner $name $gate")}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
`;

export const CHECK_PROGRAMS = [CHECK, CHECK + CHECK_CONSENT];
