import { z } from "zod";
import { quote } from "../../wording.ts";
import { TOWER_LABEL } from "../model/labels.ts";
import { RIGHTS_GROUP } from "../model/names.ts";
import { subject } from "./guard-schema.ts";
import { filledList, flag, mapOf, object, oneOf, text, textWhere } from "./shapes.ts";
import { filled, joinTarget, labelKey, name, reservedLabelFault } from "./values.ts";

/** The keys `projects` and `rancher`. Elsewhere in this folder, a project is Pulumi's. */

/** Leaves room for `nsjoin-project-` in a namespace's name. */
export const projectName = name.refine((value) => value.length <= 48, "A project's name has at most 48 characters.");

const wildcardFault = (value: string) =>
  value.includes("*") && "has a wildcard, which would also grant whatever is added later. List the names.";

const ESCAPES = ["escalate", "bind", "impersonate"];

const rule = object({
  apiGroups: filledList(
    textWhere(
      (value) => wildcardFault(value) || (value === RIGHTS_GROUP && "holds the guard's rights, which no project gets."),
    ),
    'Write [""] for the core group.',
  ).describe('API groups. "" is the core group.'),
  resources: filledList(textWhere(wildcardFault), "List the resources.").describe("Resources, such as pods/log."),
  verbs: filledList(
    textWhere(
      (value) =>
        wildcardFault(value) ||
        (ESCAPES.includes(value.toLowerCase()) && "would let the project give itself rights beyond this role."),
    ),
    "List the verbs.",
  ).describe("Verbs, such as get."),
  resourceNames: filledList(textWhere(wildcardFault), "List the names, or remove the key to mean every object.")
    .optional()
    .describe("The only objects that the rule covers. Default: every one."),
});

const namespaceGlob = textWhere(
  (value) =>
    !/^[a-z0-9][a-z0-9*?-]{0,62}$/.test(value) &&
    "is not a project's pattern: start with a lower-case letter or digit, and go on with those, '-', * or ?.",
);

/** Platforms read these keys of a namespace to decide what its pods may do, where they run or whose they are. */
const POWERFUL_KEY =
  /^([^/]*\.)?(pod-security\.kubernetes\.io|scheduler\.alpha\.kubernetes\.io|openshift\.io|cattle\.io)\//;

const allowedKey = labelKey.superRefine((key, context) => {
  if (!POWERFUL_KEY.test(key) && key !== TOWER_LABEL && !reservedLabelFault(key)) return;
  const message = `${quote(key)} decides what a namespace may do or reach, so no project may set it.`;
  context.addIssue({ code: "custom", message });
});

/** A ClusterRole's name may be anything that fits in one segment of a URL's path. */
const clusterRoleName = textWhere((value) => {
  if (value.startsWith("nsjoin-")) return "is one of nsjoin's own ClusterRoles. Write its preset, or list the rules.";
  return (
    !/^\w[\w.:@-]{0,252}$/.test(value) && "is not a ClusterRole's name: use letters, digits, '-', '_', '.' and ':'."
  );
});

const existingRole = object({
  clusterRole: clusterRoleName.describe("A ClusterRole that exists, such as view."),
  external: flag.optional().describe("Says that another stack declares the project. Default: false."),
});

const project = object({
  role: z
    .union([
      oneOf("monitoring", "deploy", "previews", "review", "external"),
      filledList(rule, "List the rules."),
      existingRole,
    ])
    .describe("A preset, a list of RBAC rules or a ClusterRole. external stands for a project of another stack."),
  subjects: filledList(subject, "List who holds the role, or remove the key to get a ServiceAccount.")
    .optional()
    .describe("Who holds the role. Default: one ServiceAccount or, with rancher, one Rancher user."),
  namespaces: z.array(namespaceGlob).optional().describe("Patterns, with * and ?, of the project's namespaces."),
  joins: z
    .array(joinTarget)
    .optional()
    .describe("The gates that it may join, as target/gate. A name alone is that target's default gate."),
  enforceJoins: flag
    .optional()
    .describe("Refuses a join of its namespaces that joins does not list. Default: false, which warns."),
  explain: flag
    .optional()
    .describe("Lets it read every namespace and network policy, as nsjoin explain does. Default: false."),
  profile: name.optional().describe("The profile whose labels, quota, limits and egress previews must have."),
  labels: z.array(allowedKey).optional().describe("Label keys that previews may set, beside nsjoin's own."),
  annotations: z.array(allowedKey).optional().describe("Annotation keys that previews may set, beside nsjoin's own."),
});

export const projects = mapOf(projectName, project);

export const rancher = object({
  context: filled.describe("The kubeconfig context of Rancher's management cluster."),
  clusterId: name.describe("Rancher's id of this stack's cluster, such as c-m-abcde."),
  url: text
    .refine((value) => {
      const { protocol, username, password, search, hash } = URL.parse(value) ?? {};
      return protocol === "https:" && !(username || password || search || hash || value.includes("/k8s/clusters"));
    }, "Write Rancher's address as https://rancher.example.com, with no user, password, query or cluster.")
    .describe("Rancher's address."),
});
