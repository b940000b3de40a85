import { LIFETIME_LABEL } from "../stack/model/labels.ts";
import { read } from "./go-template.ts";
import { digest, type NamespaceData } from "./namespace-data.ts";
import { VERSION_ITEM } from "./reporting.ts";

/**
 * Makes many new namespaces quickly. Before it goes on from an item that has written, the controller reports what it found
 * wrong there, by rewriting its whole status. That costs far more than the write, and a batch avoids it in two ways:
 * - The first pass creates the namespaces with a label. An item that names no namespace is written to all that have the
 *   label, and is reported once.
 * - The second pass gives each namespace its joins and its UID, and takes the label off. The controller does not report what
 *   its status already says at that item's place in the list, so the first pass ends by saying it there.
 */

export const HUB_BATCH = "nsjoin/hub-batch";

export interface Batch {
  /** The label's value: the digest of the ConfigurationPolicy's name, a hyphen, and the digest of `objects`. */
  readonly label: string;
  /** The digests of all that a namespace of the batch holds apart from its joins. */
  readonly objects: readonly string[];
}

/** Fewer namespaces than this are made one by one. */
const FEWEST = 4;
/** A namespace has no policies until the batch's objects are written, so that is done after every so many. */
const STRIDE = 20;
/** Keeps the list of objects within the room that a Policy has to spare. */
const MOST_OBJECTS = 100;

/** The contents that the most namespaces have, and of two such the smaller. */
export function batchOf(configuration: string, { namespaces, shapes }: NamespaceData): Batch {
  const contents = namespaces
    .flatMap(([, key]) => shapes[key] ?? [])
    .map(({ objects, joins }) => objects.filter((object) => !joins.some((join) => join.objects.includes(object))))
    .filter(({ length }) => length <= MOST_OBJECTS)
    .sort((a, b) => a.length - b.length);
  const [commonest] = [...Map.groupBy(contents, String).values()].sort((a, b) => b.length - a.length);
  const objects = commonest?.[0] ?? [];
  return { label: `${digest(configuration)}-${digest(objects)}`, objects };
}

const isLabelled = (live: string) => `(hasPrefix (split "-" $batch.label)._0 ${read(live, "labels", HUB_BATCH)})`;

/**
 * Sets `$members`, at most `most` entries of the stack, and `$isFirstPass`. The controller takes the selector from the
 * newest spec, even in the middle of an old pass, so no batch begins while any version's label is on a namespace.
 */
export const chooseMembers = (most: number) => `
{{- $batch := $stack.batch }}{{ $members := list }}{{ $missing := list }}{{ $isFirstPass := $isReady }}
{{- range $live := $lives }}{{ if ${isLabelled("$live")} }}{{ $isFirstPass = false }}{{ end }}{{ end }}
{{- range $digest := $batch.objects }}
{{- range $peer := (get $stack.objects $digest).peers }}{{ if eq ${read("(default dict (get $lives $peer))", "labels", LIFETIME_LABEL)} "short-lived" }}{{ $isFirstPass = false }}{{ end }}{{ end }}
{{- end }}
{{- range $entry := $stack.namespaces }}
{{- $live := default dict (get $lives (index $entry 0)) }}
{{- if $live }}{{ if and $isReady ${isLabelled("$live")} }}{{ $members = append $members $entry }}{{ end }}
{{- else if lt (len $missing) ${most} }}
{{- $shape := get $stack.shapes (index $entry 1) }}{{ $ofJoins := list }}{{ $held := list }}
{{- range $join := $shape.joins }}{{ $ofJoins = concat $ofJoins $join.objects }}{{ end }}
{{- range $digest := $shape.objects }}{{ if not (has $digest $ofJoins) }}{{ $held = append $held $digest }}{{ end }}{{ end }}
{{- if eq (join " " $held) (join " " $batch.objects) }}{{ $missing = append $missing $entry }}{{ end }}
{{- end }}
{{- end }}
{{- $isFirstPass = and $isFirstPass (ge (len $missing) ${FEWEST}) }}
{{- if $isFirstPass }}{{ $members = $missing }}{{ end }}`;

/** Moves the members to the front of `$work`. The second pass leaves as many places free as the first pass's writes took. */
export const MEMBERS_FIRST = `
{{- $isMember := dict }}{{ range $entry := $members }}{{ $_ := set $isMember (index $entry 0) true }}{{ end }}
{{- $others := $work }}{{ if $members }}{{ $work = $members }}
{{- range $entry := $others }}{{ if not (hasKey $isMember (index $entry 0)) }}{{ $work = append $work $entry }}{{ end }}{{ end }}
{{- end }}
{{- if not $isFirstPass }}
{{- range until (toInt (add (len $members) (mul (len $batch.objects) (div (add (len $members) ${STRIDE - 1}) ${STRIDE})))) }}${VERSION_ITEM}{{- end }}
{{- end }}`;

/** Leaves a member one item, unless the first pass has missed it. The policies of its joins wait for a third pass. */
export const AS_MEMBER = `
{{- if hasKey $isMember $name }}{{ $all := $writes }}{{ $writes = list }}{{ $doubted = list }}
{{- if $isFirstPass }}{{ $_ := set $newLabels "${HUB_BATCH}" $batch.label }}
{{- else }}{{ range $digest := $all }}{{ if has $digest $batch.objects }}{{ $writes = append $writes $digest }}{{ end }}{{ end }}
{{- end }}
{{- end }}`;

/**
 * What follows the namespace at `$index` in a first pass. No namespace is in the phase that the last items ask for, and
 * the controller never writes a status. Their resourceVersion keeps it from creating one.
 */
export const afterMember = (objectItem: string) => `
{{- $count := add $index 1 }}
{{- if and $isFirstPass (le $count (len $members)) }}
{{- if or (eq $count (mul ${STRIDE} (div $count ${STRIDE}))) (eq $count (len $members)) }}{{ range $digest := $batch.objects }}${objectItem}
{{- end }}{{ end }}
{{- if eq $count (len $members) }}{{ range $member := $members }}
- complianceType: musthave
  recordDiff: None
  objectDefinition: { apiVersion: v1, kind: Namespace, metadata: { name: {{ printf "%q" (index $member 0) }}, resourceVersion: "1" }, status: { phase: Unfinished } }
{{- end }}{{ end }}
{{- end }}`;
