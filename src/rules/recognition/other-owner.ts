import type { KubeObject } from "../../kube/objects.ts";
import { isManaged, MANAGED_BY_LABEL } from "../../stack/model/labels.ts";

/** Labels and annotations with which a controller marks what it would put back. */
const MARKS: [RegExp, string][] = [
  [/^cattle\.io\/creator$|^objectset\.rio\.cattle\.io\//, "Rancher"],
  [/^meta\.helm\.sh\//, "Helm"],
  [/^argocd\.argoproj\.io\/(tracking-id|instance)$/, "Argo CD"],
  [/^app\.kubernetes\.io\/instance$/, "Argo CD or Helm"],
  [/^(kustomize|helm)\.toolkit\.fluxcd\.io\//, "Flux"],
  [/^generate\.kyverno\.io\//, "Kyverno"],
  [/^capsule\.clastix\.io\//, "Capsule"],
  [/^hnc\.x-k8s\.io\/inherited-from$/, "the Hierarchical Namespace Controller"],
  [/^kapp\.k14s\.io\//, "kapp"],
  [/^addonmanager\.kubernetes\.io\/mode$/, "the add-on manager"],
];

/** Labels of a Namespace that a tool works out, and changes with a release or a move. */
const COMPUTED =
  /(^|\.)hnc\.x-k8s\.io\/|^(maistra|kiali)\.io\/member-of$|^helm\.sh\/chart$|^app\.kubernetes\.io\/version$/;

/** Whether a label is another tool's bookkeeping, which a stack that declared it would keep undoing. */
export function isToolsLabel(key: string): boolean {
  return COMPUTED.test(key) || MARKS.some(([mark]) => mark.test(key));
}

/** Field managers that keep an object without marking it. */
const MANAGERS = /^(pulumi-kubernetes|config-policy-controller|argocd-controller|Terraform)/;

/** These write an object once and forget it. An operator built on one of them does not. */
const ONE_OFF = /^(?!.*operator).*\b(ansible|tower|awx|kubectl)/i;

/** The controller or tool that keeps an object, if one does. nsjoin counts: its objects are their stack's to change. */
export function otherOwner({ metadata }: KubeObject): string | undefined {
  const [reference] = metadata.ownerReferences ?? [];
  if (reference) return `${reference.kind} ${reference.name}`;
  const manager = metadata.labels?.[MANAGED_BY_LABEL];
  if (manager && !ONE_OFF.test(manager)) return manager;
  const keys = Object.keys({ ...metadata.labels, ...metadata.annotations });
  const marked = MARKS.find(([mark]) => keys.some((key) => mark.test(key)));
  if (marked) return marked[1];
  if (metadata.finalizers?.length) return `the controller of the finalizer ${metadata.finalizers[0]}`;
  // A file may hold anything under this key, which its reader does not check.
  const managedFields: unknown = metadata.managedFields;
  const writers = Array.isArray(managedFields) ? managedFields.map((entry) => String(entry?.manager)) : [];
  return writers.find((writer) => MANAGERS.test(writer));
}

/** The controller or tool, other than nsjoin, that would put an object back. */
export function foreignOwner(object: KubeObject): string | undefined {
  return isManaged(object) ? undefined : otherOwner(object);
}
