import { RBAC_GROUP, RBAC_VERSION } from "../kube/rbac.ts";
import { KEEP_NAMESPACE, OWNER, PART, RECLAIM, RELEASED } from "../stack/model/labels.ts";
import { ADMISSION_GROUP, admissionObjects, NAMESPACE_RESOURCES } from "../tenancy/guard/admission.ts";
import { metadataMap, valueIn } from "../tenancy/guard/cel.ts";
import { read } from "./go-template.ts";
import { exactly } from "./objects.ts";
import { VERSION_ANNOTATION, VERSION_ITEM, violation } from "./reporting.ts";

/**
 * The policy controller writes and deletes with no precondition, however old its copy of an object is. So each write
 * says in an annotation what it relies on, and an admission policy refuses the write once that is no longer so.
 */

/**
 * On a namespace: the resourceVersion that the write was worked out from, the UID and resourceVersion of the stack's
 * record, and the time, which makes every write change the value. On an object inside: the stack, and the object's digest.
 */
export const HUB_WRITE = "nsjoin/hub-write";

/**
 * The stack and the namespace's UID, from just before a hub deletes the namespace until it has seen that happen. A
 * deletion goes by name, so the namespace cannot finish terminating, and free its name, while it has this annotation.
 */
export const HUB_DELETING = "nsjoin/hub-deleting";

/** The record's annotations that test the admission policy: it refuses every change of the first. The second is also a label. */
const [ADMITTED, TRIED] = ["nsjoin/probe-admitted", "nsjoin/probe-tried"];

/** All stacks on a cluster share the policy, so rules that differ from these need another number. */
const NAME = "nsjoin-hub-1";

const now = (key: string) => valueIn("variables.now", key);
const before = (key: string) => valueIn("variables.before", key);
const changes = (key: string) => `(${now(key)} != "" && ${now(key)} != ${before(key)})`;
const ofNamespace = (key: string) => valueIn(metadataMap("dyn(namespaceObject)", "annotations"), key);
const WRITER = `${now(HUB_WRITE)}.split(" ")[0]`;
const hasMarks = (object: string) =>
  `${JSON.stringify([HUB_WRITE, HUB_DELETING, ADMITTED])}.exists(k, k in ${metadataMap(object, "annotations")})`;

/** It is no guard and has no one owner, so it goes without the labels and annotations that would say so. */
const ADMISSION = admissionObjects(
  {
    name: NAME,
    watches: [
      { group: "", resources: NAMESPACE_RESOURCES, operations: ["UPDATE", "DELETE"] },
      { group: "", resources: ["resourcequotas", "limitranges"], operations: ["CREATE", "UPDATE"] },
      { group: "networking.k8s.io", resources: ["networkpolicies"], operations: ["CREATE", "UPDATE"] },
      { group: RBAC_GROUP, resources: ["clusterroles"], operations: ["UPDATE"] },
    ],
    when: `${hasMarks("object")} || ${hasMarks("oldObject")}`,
    variables: {
      now: metadataMap("object", "annotations"),
      before: metadataMap("oldObject", "annotations"),
      isNamespace: 'request.resource.resource == "namespaces"',
      isWrite: changes(HUB_WRITE),
      isMarked: `variables.isNamespace && ${before(HUB_DELETING)}.endsWith(" " + oldObject.metadata.uid)`,
      isTerminating: "variables.isNamespace && has(oldObject.metadata.deletionTimestamp)",
    },
    validations: [
      {
        allow: `!variables.isNamespace || !variables.isWrite
          || ${now(HUB_WRITE)}.startsWith(oldObject.metadata.resourceVersion + " ")`,
        message: `"The namespace has changed since this write was worked out. A hub tries again. Anyone else should leave ${HUB_WRITE} as it is."`,
      },
      {
        // A released namespace keeps all but its gates and joins, and a restore must be able to put those objects back.
        allow: `variables.isNamespace || !variables.isWrite || ${WRITER} == ${ofNamespace(OWNER)}
          || (${WRITER} == ${ofNamespace(RELEASED)} && ${now(PART)} == "")`,
        message: `"The annotation ${HUB_WRITE} names a stack that does not own this namespace. Take it off a copy."`,
      },
      {
        allow: `!variables.isMarked || variables.isTerminating || request.operation != "DELETE"
          || (${before(HUB_DELETING)}.startsWith(${before(OWNER)} + " ") && ${before(RECLAIM)} == "delete"
            && ${before(KEEP_NAMESPACE)}.lowerAscii() != "true")`,
        message: '"The namespace has been kept, or given away, since a hub decided to delete it."',
      },
      {
        allow: `!variables.isMarked || variables.isTerminating || request.operation != "UPDATE" || variables.isWrite
          || ${now(HUB_DELETING)} == ${before(HUB_DELETING)}`,
        message: `"A hub is about to delete this namespace. To keep it, annotate it with ${KEEP_NAMESPACE}=true."`,
      },
      {
        allow: '!variables.isMarked || request.?subResource.orValue("") != "finalize"',
        message: `"The hub has yet to see this namespace terminate. If no hub delivers here now, remove its annotation ${HUB_DELETING}."`,
      },
      { allow: `!${changes(ADMITTED)}`, message: '"This is a test, and its refusal is the right answer."' },
    ],
  },
  ["Deny"],
  "",
).map((object) => ({ ...object, metadata: { name: NAME } }));

/**
 * Sets `$record` and `$isInForce`. The record is a ClusterRole with no rules, which needs no namespace. It holds the
 * stack's current version, and the proof that the API server has refused a write under this very admission policy.
 */
const readRecord = (lookup: string) => `${lookup}
{{- $installed := "" }}
{{- range $kind := ternary list (list ${ADMISSION.map(({ kind }) => `"${kind}"`).join(" ")}) (empty $record) }}
{{- $found := lookup "${ADMISSION_GROUP}/v1" $kind "" "${NAME}" }}
{{- $installed = printf "%s%v/%v " $installed (dig "metadata" "uid" "none" $found) (dig "metadata" "generation" 0 $found) }}
{{- end }}
{{- $tried := ${read("$record", "annotations", TRIED)} }}
{{- $isInForce := and (eq ${read("$record", "labels", TRIED)} $stack.record) (hasPrefix $installed $tried) (ne $tried ${read("$record", "annotations", ADMITTED)}) }}`;

const READ_RECORD = readRecord(`
{{- $record := lookup "${RBAC_VERSION}" "ClusterRole" "" $stack.record }}`);

/**
 * The same, but blind to a record that has never been tested. A change to anything that a template has looked up starts a
 * pass, and a pass that starts just too early holds the next one back for five seconds.
 */
export const READ_TESTED_RECORD = readRecord(`
{{- $record := dict }}
{{- range $found := (lookup "${RBAC_VERSION}" "ClusterRole" "" "" (printf "${TRIED}=%s" $stack.record)).items }}{{ if eq $found.metadata.name $stack.record }}{{ $record = $found }}{{ end }}{{ end }}`);

const annotateRecord = (key: string, value: string, more = "") => `
- complianceType: musthave
  objectDefinition: { apiVersion: ${RBAC_VERSION}, kind: ClusterRole, metadata: { name: {{ printf "%q" $stack.record }}, ${more}annotations: { ${key}: {{ printf "%q" ${value} }} } } }`;

export interface AdmissionData {
  readonly owner: string;
  readonly record: string;
  readonly version: string;
  readonly isEmpty: boolean;
}

/**
 * Installs the admission policy, tests it, and then records the stack's version, which lets that version write. A stack
 * that has nothing to do on a cluster needs none of this, and so complies where the cluster only informs.
 */
export const ADMISSION_PROGRAM = `
{{- $isNeeded := not $stack.isEmpty }}
{{- if $stack.isEmpty }}
{{- range $live := (lookup "v1" "Namespace" "" "").items }}
{{- if or (eq ${read("$live", "annotations", OWNER)} $stack.owner) (hasPrefix (printf "%s " $stack.owner) ${read("$live", "annotations", HUB_DELETING)}) }}{{ $isNeeded = true }}{{ end }}
{{- end }}
{{- end }}
{{- if $isNeeded }}${READ_RECORD}
${ADMISSION.map((objectDefinition) => `- ${JSON.stringify(exactly(objectDefinition))}`).join("\n")}${annotateRecord(VERSION_ANNOTATION, "$stack.version")}
{{- if not $isInForce }}
{{- if and $record (not (contains "none" $installed)) }}
{{- $probe := printf "%s%d" $installed now.UnixNano }}${annotateRecord(ADMITTED, "$probe")}${annotateRecord(TRIED, "$probe", `labels: { ${TRIED}: {{ printf "%q" $stack.record }} }, `)}
{{- end }}${violation(`"The admission policy ${NAME} is not yet known to be in force, and the hub writes no namespace until it is"`)}
{{- end }}
{{- end }}${VERSION_ITEM}`;
