import { GATE_MARKS, OPTIONAL_ANNOTATIONS } from "../stack/lifecycle/drift.ts";
import * as key from "../stack/model/labels.ts";
import { LIMITS_NAME, QUOTA_NAME } from "../stack/model/names.ts";
import { HUB_DELETING, HUB_WRITE, READ_TESTED_RECORD } from "./admission.ts";
import { AS_MEMBER, afterMember, type Batch, chooseMembers, HUB_BATCH, MEMBERS_FIRST } from "./batch.ts";
import { isOwn, JOIN_CONFLICT, NAMESPACE_CONFLICT, originalMarkOf } from "./conflicts-template.ts";
import { quoted, read, yamlMap } from "./go-template.ts";
import type { NamespaceData } from "./namespace-data.ts";
import { VERSION_ANNOTATION, VERSION_ITEM, violation } from "./reporting.ts";

/**
 * The template that makes, repairs, releases and deletes a stack's namespaces. One ConfigurationPolicy does all of that
 * for a namespace, under a name that never changes, because the controller overlaps only the passes of different ones.
 * The template lists only the writes that are due, so the controller's status and watches stay small.
 */

export interface NamespacesData extends NamespaceData {
  readonly owner: string;
  readonly record: string;
  readonly version: string;
  readonly batch: Batch;
  /** The namespaces that the other parts of a large stack declare. Only the first part has this, and sees to all that leave. */
  readonly elsewhere?: Record<string, 1>;
}

/**
 * The controller rewrites its whole status after each write, so a pass stops at about this many. Namespaces that exist
 * or have gates may go on to twice as many, so that ending a join never waits for new namespaces.
 */
const WRITES_PER_PASS = 120;
const NOTES_SHOWN = 8;

/** The keys that go when the stack no longer declares them, beside the labels and records of joins. */
const ENDING_LABELS = [...Object.keys(key.TRUSTED_LABELS), ...GATE_MARKS, HUB_BATCH];
const ENDING_ANNOTATIONS = [...OPTIONAL_ANNOTATIONS, key.RELEASED, key.CLAIM];

const deletionMark = `(printf "%s %s" $stack.owner (dig "metadata" "uid" "" $live))`;

/** Sets `$lives` and `$contents`, by namespace, and `$work`: each namespace to look at, with its shape if it is declared. */
const READ_CLUSTER = `${READ_TESTED_RECORD}
{{- $isReady := and $isInForce (eq ${read("$record", "annotations", VERSION_ANNOTATION)} $stack.version) }}
{{- $isFirst := hasKey $stack "elsewhere" }}
{{- $lives := dict }}{{ $contents := dict }}{{ $declared := dict }}{{ $work := $stack.namespaces }}
{{- range $entry := $work }}{{ $_ := set $declared (index $entry 0) true }}{{ end }}
{{- range $live := (lookup "v1" "Namespace" "" "").items }}
{{- $name := $live.metadata.name }}{{ $_ := set $lives $name $live }}
{{- if and $isFirst (not (hasKey $declared $name)) }}
{{- if or (eq ${read("$live", "annotations", HUB_DELETING)} ${deletionMark}) (and ${isOwn("$live")} (not (hasKey $stack.elsewhere $name))) }}{{ $work = append $work (list $name "") }}{{ end }}
{{- end }}
{{- end }}
{{- range $kind, $apiVersion := dict "NetworkPolicy" "networking.k8s.io/v1" "ResourceQuota" "v1" "LimitRange" "v1" }}
{{- range $object := (lookup $apiVersion $kind "" "" "${key.MANAGED_BY_LABEL}=nsjoin").items }}
{{- $home := $object.metadata.namespace }}
{{- $_ := set $contents $home (set (default dict (get $contents $home)) (printf "%s %s" $kind $object.metadata.name) $object) }}
{{- end }}
{{- end }}`;

/** Copies the live keys that stay. A released namespace stays closed inside, and OpenShift's own keep their labels. */
const KEEP_OTHERS_KEYS = `
{{- range $key, $value := $labels }}
{{- $isPlatforms := and (hasPrefix "openshift-" $name) (eq $key ${quoted(Object.keys(key.OPENSHIFT_PEER_LABELS))}) }}
{{- if and (or (eq $key ${quoted(ENDING_LABELS)}) (contains "${key.GATE_DOMAIN}" $key)) (not $isPlatforms) }}{{ $_ := unset $newLabels $key }}{{ end }}
{{- end }}
{{- range $key, $value := $annotations }}
{{- if and (or (eq $key ${quoted(ENDING_ANNOTATIONS)}) (contains "${key.JOIN_RECORD_DOMAIN}" $key)) (or $shape (ne $key "${key.INSIDE}")) }}{{ $_ := unset $newAnnotations $key }}{{ end }}
{{- end }}`;

/** A target keeps the mark that an earlier owner gave it, so `$pinned` holds the specs of joins with the live mark. */
const SPEC = "(default (toRawJson $object.spec) (get $pinned $digest))";

/**
 * Works out a declared namespace. A join that has a conflict is not made, nor ended if it is there. An object whose spec
 * differs although its digest is right may only be spelt differently, which the controller decides, so it is `$doubted`.
 */
const DECLARE = `${KEEP_OTHERS_KEYS}
{{- range $key, $value := $shape.labels }}{{ $_ := set $newLabels $key $value }}{{ end }}
{{- range $key, $value := $shape.annotations }}{{ $_ := set $newAnnotations $key $value }}{{ end }}
{{- $_ := set $newAnnotations "${key.ORIGINAL}" (ternary $name ${originalMarkOf("$live")} (empty $live)) }}
{{- if and (hasKey $shape.labels "${key.TARGET_LABEL}") (get $labels "${key.TARGET_LABEL}") (get $annotations "${key.OWNER}") }}{{ $_ := set $newLabels "${key.TARGET_LABEL}" (get $labels "${key.TARGET_LABEL}") }}{{ end }}
{{- $withheld := list }}
{{- range $join := $shape.joins }}
{{- $why := "" }}${JOIN_CONFLICT}
{{- if $why }}
{{- $withheld = concat $withheld $join.objects }}
{{- if not (and (eq (get $annotations "${key.OWNER}") $stack.owner) (eq (get $labels $join.label) "both" (get $shape.labels $join.label))) }}{{ $_ := unset $newLabels $join.label }}{{ $_ = unset $newAnnotations $join.record }}{{ end }}
{{- if $join.isExternal }}{{ $_ := set $conflicts (printf "%s cannot join %s/%s: %s" $name $join.to $join.gate $why) true }}
{{- else }}{{ $due = append $due (printf "its join to %s" $join.to) }}{{ end }}
{{- else }}
{{- range $digest := $join.objects }}
{{- $spec := toRawJson (get $stack.objects $digest).spec }}
{{- with $pin := regexFind ${JSON.stringify(`"${key.TARGET_LABEL}":"[^"]*"`)} $spec }}{{ $_ := set $pinned $digest (replace $pin (printf "%q:%q" "${key.TARGET_LABEL}" ${read("$target", "labels", key.TARGET_LABEL)}) $spec) }}{{ end }}
{{- end }}
{{- end }}
{{- end }}
{{- $wanted := dict }}
{{- range $digest := $shape.objects }}
{{- $object := get $stack.objects $digest }}{{ $title := printf "%s %s" $object.kind $object.metadata.name }}
{{- $_ := set $wanted $title true }}{{ $found := default dict (get $inside $title) }}{{ $waits := has $digest $withheld }}
{{- range $peer := $object.peers }}
{{- if eq ${read("(default dict (get $lives $peer))", "labels", key.LIFETIME_LABEL)} "short-lived" }}{{ $waits = true }}{{ $_ := set $conflicts (printf "%s is short-lived, and cannot be a system peer" $peer) true }}{{ end }}
{{- end }}
{{- $isMarked := eq ${read("$found", "annotations", HUB_WRITE)} (printf "%s %s" $stack.owner $digest) }}
{{- range $field := list "labels" "annotations" }}{{ range $key, $value := index $object.metadata $field }}
{{- if ne (dig "metadata" $field $key "" $found) $value }}{{ $isMarked = false }}{{ end }}
{{- end }}{{ end }}
{{- if $waits }}
{{- else if not $isMarked }}{{ $writes = append $writes $digest }}{{ $due = append $due $title }}
{{- else if ne (toRawJson $found.spec) ${SPEC} }}{{ $doubted = append $doubted $digest }}{{ if not $isReady }}{{ $due = append $due $title }}{{ end }}
{{- end }}
{{- end }}
{{- range $title, $found := $inside }}
{{- if and (not (hasKey $wanted $title)) (or (eq $found.kind "NetworkPolicy") (eq $title "ResourceQuota ${QUOTA_NAME}" "LimitRange ${LIMITS_NAME}")) }}{{ $strays = append $strays $found }}{{ $due = append $due $title }}{{ end }}
{{- end }}`;

/**
 * Works out a namespace that has left the stack. Only the very object that the hub took is deleted. One that is released
 * loses its owner after its gates and joins, since nothing would look at it afterwards.
 */
const LEAVE = `${KEEP_OTHERS_KEYS}
{{- if $isDeletable }}{{ $_ := set $newAnnotations "${HUB_DELETING}" ${deletionMark} }}{{ $state = "is to be deleted" }}
{{- else }}{{ $state = "is to be released" }}
{{- range $found := $inside }}{{ if ${read("$found", "annotations", key.PART)} }}{{ $strays = append $strays $found }}{{ end }}{{ end }}
{{- if not $strays }}
{{- range $key := list ${quoted([key.OWNER, key.RECLAIM])} }}{{ $_ := unset $newAnnotations $key }}{{ end }}
{{- $_ := set $newAnnotations "${key.RELEASED}" $stack.owner }}
{{- end }}
{{- end }}`;

/** The item that writes the object `$digest`, in the namespace that `place` names or else in those of the batch. */
const objectItem = (place: string) => `
{{- $object := get $stack.objects $digest }}
{{- $marks := dict "${HUB_WRITE}" (printf "%s %s" $stack.owner $digest) }}
{{- range $key, $value := $object.metadata.annotations }}{{ $_ := set $marks $key $value }}{{ end }}
- complianceType: mustonlyhave
  metadataComplianceType: musthave
  recordDiff: None
  objectDefinition: { apiVersion: {{ $object.apiVersion }}, kind: {{ $object.kind }}, metadata: { ${place}name: {{ printf "%q" $object.metadata.name }}, labels: ${yamlMap("$object.metadata.labels")}, annotations: ${yamlMap("$marks")} }, spec: {{ ${SPEC} }} }`;

/**
 * A label can be removed only by listing all the others, which is safe as the write fails if any has changed. The
 * controller ignores the resourceVersion in an update, but it makes the creation fail if the namespace has gone since.
 */
const WRITE = `
{{- if $isChanged }}
{{- $_ := set $newAnnotations "${HUB_WRITE}" (printf "%s %s %s %d" (dig "metadata" "resourceVersion" "new" $live) $record.metadata.uid $record.metadata.resourceVersion now.UnixNano) }}
- complianceType: musthave
  metadataComplianceType: mustonlyhave
  recordDiff: None
  objectDefinition: { apiVersion: v1, kind: Namespace, metadata: { name: {{ printf "%q" $name }}, {{ if $live }}resourceVersion: {{ printf "%q" $live.metadata.resourceVersion }}, {{ end }}labels: ${yamlMap("$newLabels")}, annotations: ${yamlMap("$newAnnotations")} } }
{{- end }}
{{- range $digest := concat $writes $doubted }}${objectItem('namespace: {{ printf "%q" $name }}, ')}
{{- end }}
{{- range $found := $strays }}
- complianceType: mustnothave
  objectDefinition: { apiVersion: {{ $found.apiVersion }}, kind: {{ $found.kind }}, metadata: { namespace: {{ printf "%q" (default "" $found.metadata.namespace) }}, name: {{ printf "%q" $found.metadata.name }} } }
{{- end }}`;

/**
 * Decides one namespace, and writes it if the pass has room. When a large stack moves a namespace from one part to
 * another, `$isOvertaken` keeps the part that has not heard of the new version from undoing it.
 */
const ONE_NAMESPACE = `
{{- $name := index $entry 0 }}{{ $shape := default dict (get $stack.shapes (index $entry 1)) }}
{{- $live := default dict (get $lives $name) }}{{ $inside := default dict (get $contents $name) }}
{{- $labels := dig "metadata" "labels" dict $live }}{{ $annotations := dig "metadata" "annotations" dict $live }}
{{- $newLabels := dict }}{{ range $key, $value := $labels }}{{ $_ := set $newLabels $key $value }}{{ end }}
{{- $newAnnotations := dict }}{{ range $key, $value := $annotations }}{{ $_ := set $newAnnotations $key $value }}{{ end }}
{{- $isOwn := ${isOwn("$live")} }}{{ $isTerminating := dig "metadata" "deletionTimestamp" "" $live }}
{{- $isDeletable := and $isFirst (not $shape) (not (hasKey $stack.elsewhere $name)) $isOwn (not $isTerminating) (eq (get $annotations "${key.ORIGINAL}") ${originalMarkOf("$live")}) (eq (get $annotations "${key.RECLAIM}") "delete") (ne (lower (get $annotations "${key.KEEP_NAMESPACE}")) "true") }}
{{- $lastWrite := split " " (printf "%s  " (get $annotations "${HUB_WRITE}")) }}
{{- $isOvertaken := and $isReady (eq $lastWrite._1 $record.metadata.uid) (gt (atoi $lastWrite._2) (atoi $record.metadata.resourceVersion)) }}
{{- $conflict := "" }}{{ $state := "" }}{{ $due := list }}{{ $writes := list }}{{ $doubted := list }}{{ $strays := list }}
{{- if $isOvertaken }}{{ $state = "has a newer version" }}
{{- else if eq (get $annotations "${HUB_DELETING}") ${deletionMark} }}{{ $state = "is being deleted" }}
{{- if $isDeletable }}{{ $strays = list $live }}{{ else if $isFirst }}{{ $_ := unset $newAnnotations "${HUB_DELETING}" }}{{ end }}
{{- else if $isTerminating }}{{ if $shape }}{{ $conflict = "is terminating" }}{{ end }}
{{- else if not $shape }}${LEAVE}
{{- else }}
{{- if $live }}${NAMESPACE_CONFLICT}
{{- else }}{{ $state = "is missing" }}{{ end }}
{{- if not $conflict }}${DECLARE}
{{- end }}
{{- end }}
{{- $isChanged := ne (toRawJson (list $labels $annotations)) (toRawJson (list $newLabels $newAnnotations)) }}
{{- if $isChanged }}{{ $due = prepend $due "its labels or annotations" }}{{ end }}
{{- if $conflict }}{{ $_ := set $conflicts (printf "%s %s" $name $conflict) true }}
{{- else if or $state $due }}{{ $_ := set $pending (printf "%s %s" $name (default (printf "differs in %s" (join ", " $due)) $state)) true }}
{{- end }}
{{- $room := ternary ${2 * WRITES_PER_PASS} ${WRITES_PER_PASS} (or (not (empty $live)) (ne (dig "annotations" "${key.GATES}" "" $shape) "")) }}
{{- if and $isReady (lt $spent $room) }}${AS_MEMBER}
{{- $spent = add $spent (ternary 1 0 $isChanged) (len $writes) (len $strays) }}${WRITE}
{{- end }}`;

/** A pass that finds anything due is a violation, so that only a pass that finds all in place reports compliance. */
const REPORT = `
{{- $notes := list }}
{{- range $found := list $conflicts $pending }}{{ range $note, $_ := $found }}{{ if lt (len $notes) ${NOTES_SHOWN} }}{{ $notes = append $notes $note }}{{ end }}{{ end }}{{ end }}
{{- with $more := sub (add (len $conflicts) (len $pending)) (len $notes) }}{{ $notes = append $notes (printf "and %d more" $more) }}{{ end }}
{{- if $notes }}${violation('(join "; " $notes)')}
{{- end }}${VERSION_ITEM}`;

/** Each pass starts at another namespace, so that writes which always fail cannot keep the room from the rest. */
export const NAMESPACES_PROGRAM = `${READ_CLUSTER}${chooseMembers(WRITES_PER_PASS)}
{{- $conflicts := dict }}{{ $pending := dict }}{{ $pinned := dict }}{{ $spent := 0 }}
{{- $start := div (mul (len $work) now.Nanosecond) 1000000000 }}
{{- if $start }}{{ $work = concat (slice $work $start) (slice $work 0 $start) }}{{ end }}${MEMBERS_FIRST}
{{- range $index, $entry := $work }}${ONE_NAMESPACE}${afterMember(objectItem(""))}
{{- end }}${REPORT}`;
