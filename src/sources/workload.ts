import type { z } from "zod";
import type { Workload } from "../reach/snapshot.ts";
import { controllerSchema, cronJobSchema, identitySchema, podSchema } from "./schemas.ts";

/** The pod or pod template of an object, or undefined for a Deployment's past revision. `read` parses the object. */
export function workloadOf(kind: string, read: <Value>(schema: z.ZodType<Value>) => Value): Workload | undefined {
  const { name, generateName, namespace, ownerReferences } = read(identitySchema).metadata;
  // A node owns all of its static pods, which have nothing else in common.
  const owner = ownerReferences?.find(({ controller, kind }) => controller && kind !== "Node");
  const { template, replicas } =
    kind === "Pod"
      ? { template: read(podSchema), replicas: 1 }
      : (kind === "CronJob" ? read(cronJobSchema).spec.jobTemplate : read(controllerSchema)).spec;
  if (owner && replicas === 0) return undefined;

  const { containers = [], initContainers = [], hostNetwork = false } = template.spec ?? {};
  const sidecars = initContainers.filter(({ restartPolicy }) => restartPolicy === "Always");
  const namedAfter = kind === "Pod" && owner ? owner : { kind, name: name ?? generateName ?? "" };
  return {
    namespace: namespace || "default",
    name: namedAfter.name,
    kind: namedAfter.kind,
    labels: template.metadata?.labels ?? {},
    namedPorts: [...containers, ...sidecars]
      .flatMap(({ ports = [] }) => ports)
      .flatMap(({ name, protocol = "TCP", containerPort: port }) => (name && port ? [{ name, protocol, port }] : [])),
    hostNetwork,
  };
}
