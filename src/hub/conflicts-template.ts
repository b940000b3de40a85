import * as key from "../stack/model/labels.ts";
import { quoted, read } from "./go-template.ts";
import { NEVER_ADOPTED } from "./namespace-data.ts";

/**
 * What `refusals` says of a cluster, restated for one namespace or join at a time, since a managed cluster cannot run
 * nsjoin's code. The hub's tests hold the two to the same tables of cases.
 */

export const originalMarkOf = (live: string) =>
  `(printf "%s/%s" (dig "metadata" "name" "" ${live}) (dig "metadata" "uid" "" ${live}))`;

/** Whether a live namespace bears the marks of another object, as a copy or a restore does. */
const isCopy = (live: string) =>
  `(not (eq ${read(live, "annotations", key.ORIGINAL)} "" (dig "metadata" "name" "" ${live}) ${originalMarkOf(live)}))`;

export const isOwn = (live: string) =>
  `(and (eq ${read(live, "annotations", key.OWNER)} $stack.owner) (not ${isCopy(live)}))`;

/** Sets `$conflict` to why the stack may not have the namespace `$live`, which is declared as `$shape`. */
export const NAMESPACE_CONFLICT = `
{{- $holder := get $annotations "${key.OWNER}" }}{{ $last := get $annotations "${key.RELEASED}" }}
{{- $marked := default $last $holder }}
{{- if and $marked ${isCopy("$live")} (not (and (eq $marked $stack.owner) (hasPrefix (printf "%s/" $name) (get $annotations "${key.ORIGINAL}")))) }}
{{- if ne $marked $shape.adopt }}{{ $conflict = printf "is a copy of a namespace of %q, and needs adopt.from" $marked }}{{ end }}
{{- else if eq $holder $stack.owner }}
{{- else if $holder }}
{{- if not (and (eq $holder $shape.adopt) (eq (get $annotations "${key.HAND_TO}") $stack.owner)) }}{{ $conflict = printf "belongs to %q" $holder }}{{ end }}
{{- else if $last }}
{{- if not (eq $last $stack.owner $shape.adopt) }}{{ $conflict = printf "was released by %q, and needs adopt.from" $last }}{{ end }}
{{- else if ne $shape.adopt "true" }}{{ $conflict = "exists without an owner, and needs adopt: true" }}
{{- end }}
{{- if $conflict }}
{{- else if and (eq $shape.adopt "${NEVER_ADOPTED}") (get $annotations "${key.ADOPTED}") }}{{ $conflict = "was adopted, and without adopt needs reclaim" }}
{{- else if $shape.isUndeletable }}{{ $conflict = "belongs to OpenShift, and cannot have reclaim: delete" }}
{{- else if not (or (eq $holder $stack.owner) (hasPrefix "openshift-" $name)) }}
{{- range $label := list ${quoted(Object.keys(key.OPENSHIFT_PEER_LABELS))} }}
{{- if hasKey $labels $label }}{{ $conflict = printf "would lose its label %s" $label }}{{ end }}
{{- end }}
{{- end }}`;

const matchesJoiner = `regexMatch (printf "^%s$" ($pattern | replace "*" ".*" | replace "?" ".")) $name`;
const isAbsent = (value: string) => `(eq (printf "%v" ${value}) "<nil>")`;

/** Sets `$why` to why the namespace `$name` cannot have the join `$join` yet. */
export const JOIN_CONFLICT = `
{{- $target := default dict (get $lives $join.to) }}
{{- if or (not $target) $target.metadata.deletionTimestamp }}{{ $why = "the target does not exist" }}
{{- else if not $join.isExternal }}
{{- if not ${isOwn("$target")} }}{{ $why = "this stack does not hold the target" }}{{ end }}
{{- else if or (eq ${read("$target", "labels", key.LIFETIME_LABEL)} "short-lived") (eq ${read("$target", "annotations", key.OWNER)} $stack.owner) }}{{ $why = "the target is not a long-lived namespace of another stack" }}
{{- else if not (contains (printf ",%s," $join.gate) (printf ",%s," ${read("$target", "annotations", key.GATES)})) }}{{ $why = "the target has no such gate" }}
{{- else }}
{{- $advertised := fromJson (default "{}" ${read("$target", "annotations", key.CONSENT)}) }}
{{- $isAllowed := hasPrefix "map[" (printf "%T" $advertised) }}
{{- if $isAllowed }}
{{- $consent := default dict (get $advertised $join.gate) }}
{{- $isAllowed = ${isAbsent('(index $consent "allow")')} }}
{{- range $pattern := index $consent "allow" }}{{ if ${matchesJoiner} }}{{ $isAllowed = true }}{{ end }}{{ end }}
{{- range $pattern := index $consent "deny" }}{{ if ${matchesJoiner} }}{{ $isAllowed = false }}{{ end }}{{ end }}
{{- end }}
{{- if not $isAllowed }}{{ $why = "the gate does not allow it" }}{{ end }}
{{- end }}
{{- if and (not $why) $join.objects (not ${read("$target", "labels", key.TARGET_LABEL)}) }}{{ $why = "the target lacks the label ${key.TARGET_LABEL}, which its stack's next run writes" }}{{ end }}`;
