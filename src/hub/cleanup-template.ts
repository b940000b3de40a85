import { OPTIONAL_ANNOTATIONS } from "../stack/lifecycle/drift.ts";
import { allPolicies, namespaceManifests } from "../stack/manifests/stack.ts";
import * as key from "../stack/model/labels.ts";
import {
  ALLOW_GLOBAL,
  ALLOW_SAME_NAMESPACE,
  DEFAULT_DENY,
  DEFAULT_POLICY_NAMES,
  LIMITS_NAME,
  QUOTA_NAME,
} from "../stack/model/names.ts";
import type { Stack } from "../stack/model/stack.ts";
import { dataLine, isOpenShiftName, quoted, read } from "./go-template.ts";

/** The keys that go when the stack no longer declares them, beside the labels and records of joins. */
const ENDING_LABELS = [...Object.keys(key.TRUSTED_LABELS), key.CONSENT_LABEL];
const ENDING_ANNOTATIONS = [...OPTIONAL_ANNOTATIONS, key.RELEASED, key.CLAIM];

/** Takes away what the stack no longer declares, which `musthave` never does and pruning would do on deselection too. */
export function cleanupTemplate(stack: Stack): string {
  const declared = stack.namespaces.map((namespace) => {
    const manifests = namespaceManifests(namespace, stack);
    const { labels = {}, annotations = {} } = manifests.namespace.metadata;
    const keys = [
      ...Object.keys(labels).filter((name) => ENDING_LABELS.includes(name) || key.grantsAccess(name)),
      ...Object.keys(annotations).filter(
        (name) => ENDING_ANNOTATIONS.includes(name) || name.includes(key.JOIN_RECORD_DOMAIN),
      ),
    ];
    const policies = allPolicies(manifests)
      .map(({ metadata }) => metadata.name)
      .filter((name) => !DEFAULT_POLICY_NAMES.includes(name));
    const objects = [...policies, ...manifests.limits.map(({ kind }) => kind)];
    return [namespace.name, [keys.join(" "), objects.join(" ")]];
  });
  return dataLine({ owner: stack.owner, declared: Object.fromEntries(declared) }) + CLEANUP;
}

/** To save room, the data does not list the default policies. */
const IS_WANTED_DEFAULT = `(or (eq $policy.metadata.name ${quoted([DEFAULT_DENY, ALLOW_GLOBAL])}) (and (eq $policy.metadata.name "${ALLOW_SAME_NAMESPACE}") (not (contains " ${key.INSIDE} " $keys))))`;

/** A released namespace keeps its quota and limits, as it keeps its default policies. */
const strayLimit = (kind: string, name: string) => `
{{- if and $declared (not (contains " ${kind} " $objects)) }}
{{- with $limit := lookup "v1" "${kind}" $name "${name}" }}
{{- if eq ${read("$limit", "labels", key.MANAGED_BY_LABEL)} "nsjoin" }}
- complianceType: mustnothave
  objectDefinition: { apiVersion: v1, kind: ${kind}, metadata: { namespace: {{ printf "%q" $name }}, name: ${name} } }
{{- end }}
{{- end }}
{{- end }}`;

/**
 * A label can be removed only by listing all the others, so the live ones are copied. `%q` keeps each one text.
 * `$keys` lists the keys that stay: a released namespace stays closed inside, and OpenShift's own keep their labels.
 * A namespace that has left loses its owner only once its gates are gone, since nothing would look at it afterwards.
 */
export const CLEANUP = `
{{- range $live := (lookup "v1" "Namespace" "" "").items }}
{{- if and (eq ${read("$live", "annotations", key.OWNER)} $stack.owner) (not $live.metadata.deletionTimestamp) }}
{{- $name := $live.metadata.name }}
{{- $declared := index $stack.declared $name }}
{{- $isKept := eq (lower ${read("$live", "annotations", key.KEEP_NAMESPACE)}) "true" }}
{{- if and (not $declared) (not $isKept) (eq ${read("$live", "annotations", key.RECLAIM)} "delete") }}
- complianceType: mustnothave
  objectDefinition: { apiVersion: v1, kind: Namespace, metadata: { name: {{ printf "%q" $name }} } }
{{- else }}
{{- $keys := " ${key.INSIDE} " }}{{ $objects := "" }}{{ $hasStrays := false }}
{{- if $declared }}{{ $keys = printf " %s " (index $declared 0) }}{{ $objects = printf " %s " (index $declared 1) }}{{ end }}
{{- if ${isOpenShiftName("$name")} }}{{ $keys = printf "%s${Object.keys(key.OPENSHIFT_PEER_LABELS).join(" ")} " $keys }}{{ end }}
{{- range $policy := (lookup "networking.k8s.io/v1" "NetworkPolicy" $name "").items }}
{{- $isOwn := eq ${read("$policy", "labels", key.MANAGED_BY_LABEL)} "nsjoin" }}
{{- $stays := or ${IS_WANTED_DEFAULT} (contains (printf " %s " $policy.metadata.name) $objects) }}
{{- if and $isOwn (not $stays) (or $declared ${read("$policy", "annotations", key.PART)}) }}
{{- $hasStrays = true }}
- complianceType: mustnothave
  objectDefinition: { apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: { namespace: {{ printf "%q" $name }}, name: {{ printf "%q" $policy.metadata.name }} } }
{{- end }}
{{- end }}${strayLimit("ResourceQuota", QUOTA_NAME)}${strayLimit("LimitRange", LIMITS_NAME)}
{{- $releases := not (or $declared $hasStrays) }}
{{- $changes := $releases }}{{ $labels := "" }}{{ $annotations := "" }}
{{- range $key, $value := $live.metadata.labels }}
{{- if and (or (eq $key ${quoted(ENDING_LABELS)}) (contains "${key.GATE_DOMAIN}" $key)) (not (contains (printf " %s " $key) $keys)) }}
{{- $changes = true }}
{{- else }}{{ $labels = printf "%s%q: %q, " $labels $key $value }}{{ end }}
{{- end }}
{{- range $key, $value := $live.metadata.annotations }}
{{- if or (and (or (eq $key ${quoted(ENDING_ANNOTATIONS)}) (contains "${key.JOIN_RECORD_DOMAIN}" $key)) (not (contains (printf " %s " $key) $keys))) (and $releases (eq $key ${quoted([key.OWNER, key.RECLAIM])})) }}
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
