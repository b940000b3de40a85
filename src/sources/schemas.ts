import ipaddr from "ipaddr.js";
import { z } from "zod";
import type { Labels } from "../kube/objects.ts";
import { MAX_PORT, PROTOCOLS } from "../reach/connections/ports.ts";

/** Whatever a document or a list item turns out to hold, before a schema has checked it. */
export interface Unchecked {
  readonly apiVersion?: unknown;
  readonly kind?: unknown;
  readonly items?: unknown;
  readonly message?: unknown;
  readonly metadata?: {
    readonly name?: unknown;
    readonly namespace?: unknown;
    readonly uid?: unknown;
    readonly continue?: unknown;
    readonly labels?: Labels;
    readonly annotations?: Labels;
  } | null;
  readonly spec?: {
    readonly selector?: unknown;
    readonly ports?: unknown;
    readonly template?: {
      readonly metadata?: { readonly labels?: unknown };
      readonly spec?: { readonly containers?: unknown };
    };
  } | null;
}

/** Kubernetes reads null as "not set". */
export function unsetOr<Schema extends z.ZodType>(schema: Schema) {
  return schema
    .nullable()
    .transform((value) => value ?? undefined)
    .optional();
}

export const textSchema = z.string({
  error: ({ input }) => (input === undefined || input === null ? "Missing" : "Must be a string: put it in quotes"),
});
const name = textSchema.regex(/^[^\s/\p{C}]+$/u, "Must be a name, without spaces, slashes or control characters");
const labelValue = textSchema.nullable().transform((value) => value ?? "");
export const labels = z.record(z.string(), labelValue);
export const protocol = z.enum(PROTOCOLS);
const PORT_RULE = `Must be a whole number from 1 to ${MAX_PORT}`;
export const portNumber = z.int(PORT_RULE).min(1, PORT_RULE).max(MAX_PORT, PORT_RULE);
const portName = z.string().regex(/[a-z]/i, "A port's name needs a letter. Write a number without quotes");
export const cidrSchema = z
  .string()
  .refine((value) => ipaddr.isValidCIDR(value), "Must be an address block such as 10.0.0.0/8");

const owner = z.object({
  apiVersion: z.string().default(""),
  kind: z.string().default("Pod"),
  name,
  uid: z.string().default(""),
  controller: unsetOr(z.boolean()),
});

/** Fields that nsjoin does not read are kept, so that a policy can be saved and restored whole. */
const metadata = z.looseObject({
  name,
  namespace: unsetOr(z.literal("").or(name)),
  labels: unsetOr(labels),
  annotations: unsetOr(z.record(z.string(), z.coerce.string())),
  creationTimestamp: unsetOr(z.string()),
  ownerReferences: unsetOr(z.array(owner.loose())),
});

export const namedSchema = z.object({ metadata });
export const numberOrName = z.union([portNumber, textSchema]);
export const namespaceSchema = z.looseObject({ metadata });

function selectorSchemaOf(object: typeof z.object) {
  const requirement = object({
    key: textSchema,
    operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]),
    values: unsetOr(z.array(labelValue)),
  }).refine(
    ({ operator, values }) => (operator === "In" || operator === "NotIn") === Boolean(values?.length),
    "In and NotIn need values, and Exists and DoesNotExist take none",
  );
  return object({ matchLabels: unsetOr(labels), matchExpressions: unsetOr(z.array(requirement)) });
}

export const selectorSchema = selectorSchemaOf(z.object);

/** Parses the object at hand, or fails with its place and its faults. */
export type Read = <Value>(schema: z.ZodType<Value>) => Value;

/** A list that may be left out. */
export function listOrNone<Item extends z.ZodType>(item: Item) {
  return z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
}

/** What the API server would accept. With `z.object`, unknown fields are dropped, as the server drops them. */
function policySchemaOf(object: typeof z.object) {
  const selector = selectorSchemaOf(object);
  const peer = object({
    namespaceSelector: unsetOr(selector),
    podSelector: unsetOr(selector),
    ipBlock: unsetOr(object({ cidr: cidrSchema, except: unsetOr(z.array(cidrSchema)) })),
  }).refine(
    ({ namespaceSelector, podSelector, ipBlock }) => Boolean(namespaceSelector ?? podSelector) !== Boolean(ipBlock),
    "A peer needs either selectors or an ipBlock. An empty selector is written {}",
  );
  const port = object({
    protocol: unsetOr(protocol),
    port: unsetOr(z.union([portNumber, portName], `${PORT_RULE}, or a port's name`)),
    endPort: unsetOr(portNumber),
  }).refine(
    ({ port, endPort }) => endPort === undefined || (typeof port === "number" && port <= endPort),
    "endPort needs a numeric port that is not above it",
  );
  // The server reads a bare "-" as an empty item, which allows everything.
  const listOf = <Item extends z.ZodType>(item: Item) => unsetOr(z.array(z.preprocess((value) => value ?? {}, item)));
  const spec = object({
    podSelector: unsetOr(selector),
    policyTypes: unsetOr(z.array(z.enum(["Ingress", "Egress"]))),
    ingress: listOf(object({ from: listOf(peer), ports: listOf(port) })),
    egress: listOf(object({ to: listOf(peer), ports: listOf(port) })),
  });
  return z.object({ metadata, spec: unsetOr(spec) });
}

export const policySchema = policySchemaOf(z.object);
export const strictPolicySchema = policySchemaOf(z.strictObject as typeof z.object);

const container = z.object({
  restartPolicy: unsetOr(z.string()),
  ports: unsetOr(
    z.array(z.object({ name: unsetOr(z.string()), protocol: unsetOr(protocol), containerPort: unsetOr(z.int()) })),
  ),
});

/** A Pod, or a controller's template for one. */
export const podSchema = z.object({
  metadata: unsetOr(z.object({ labels: unsetOr(labels), annotations: z.record(z.string(), z.unknown()).catch({}) })),
  spec: unsetOr(
    z.object({
      hostNetwork: unsetOr(z.boolean()),
      nodeName: unsetOr(z.string()),
      containers: unsetOr(z.array(container)),
      initContainers: unsetOr(z.array(container)),
    }),
  ),
});

export const addressSchema = z.string().refine((value) => ipaddr.isValid(value), "Must be an IP address");

export const podStatusSchema = z.object({
  status: unsetOr(
    z.object({
      phase: unsetOr(z.string()),
      podIP: unsetOr(z.literal("").or(addressSchema)),
      podIPs: unsetOr(z.array(z.object({ ip: addressSchema }))),
    }),
  ),
});

const identity = z.object({
  name: unsetOr(name),
  generateName: unsetOr(name),
  namespace: metadata.shape.namespace,
  ownerReferences: unsetOr(z.array(owner)),
});

export const homeSchema = z.object({ metadata: identity.pick({ namespace: true }) });
export const identitySchema = z.object({
  metadata: identity.refine(({ name, generateName }) => name ?? generateName, "Needs a name"),
});
export const controllerSchema = z.object({
  spec: z.object({
    replicas: z.unknown().optional(),
    completions: z.unknown().optional(),
    completionMode: z.unknown().optional(),
    manualSelector: z.unknown().optional(),
    ordinals: unsetOr(z.object({ start: unsetOr(z.int()) })),
    template: podSchema,
  }),
});
export const cronJobSchema = z.object({ spec: z.object({ jobTemplate: controllerSchema }) });
