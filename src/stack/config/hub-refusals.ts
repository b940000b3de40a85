import { MAX_HUB_NAMESPACE } from "../model/hub-names.ts";
import { type ConfigOutline, joinsOf } from "./outline.ts";
import type { Problem } from "./problem.ts";
import { isMap } from "./shapes.ts";

const NO_PROJECTS = "a hub cannot put a confinement in force before it grants the rights";

const STACK_KEYS = [
  ["rancher", "Rancher's objects live on its own cluster"],
  ["closeGates", "nsjoin cannot see who has joined a gate on the managed clusters"],
  ["teardownTimeout", "each managed cluster deletes its namespaces by itself"],
] as const;

const NAMESPACE_KEYS = [
  ["project", NO_PROJECTS],
  ["handTo", "nsjoin cannot see whether the other stack has taken the namespace on each cluster"],
] as const;

/** What a stack with `hub` cannot have. */
export function* hubProblems(config: ConfigOutline): Generator<Problem> {
  if (config.hub === undefined) return;
  const refusal = (path: Problem["path"], feature: string, reason: string) => ({
    path,
    message: `${feature} cannot work through a hub: ${reason}.`,
  });
  const { length } = config.hub?.namespace ?? "";
  if (length > MAX_HUB_NAMESPACE) {
    yield {
      path: ["hub", "namespace"],
      message: `A Policy's namespace and name may total 62 characters, and this leaves too few. Use at most ${MAX_HUB_NAMESPACE}, not ${length}.`,
    };
  }
  if (config.projects.size > 0) yield refusal(["projects"], "projects", NO_PROJECTS);
  for (const [key, reason] of STACK_KEYS) {
    if (config[key] !== undefined) yield refusal([key], key, reason);
  }
  if (config.sweep) {
    yield refusal(["sweep"], "sweep", "the hub would put back each join that a sweep ends");
  }
  if (config.eject) {
    yield refusal(["eject"], "eject", "pulumi destroy already leaves a hub's namespaces and joins as they are");
  }
  for (const [name, namespace] of config.namespaces) {
    const { egress = config.defaults?.egress } = namespace;
    const path = ["namespaces", name];
    if (isMap(egress) && egress.apiServer && config.apiServer === undefined) {
      const reason =
        "nsjoin cannot read the API server's addresses on the managed clusters. List them under nsjoin:apiServer";
      yield refusal([...path, "egress", "apiServer"], "egress.apiServer alone", reason);
    }
    for (const [key, reason] of NAMESPACE_KEYS) {
      if (namespace[key] !== undefined) yield refusal([...path, key], key, reason);
    }
    if (namespace.isolate === false) {
      const reason = "it would take the policies from clusters that have them. In inform mode a hub changes nothing";
      yield refusal([...path, "isolate"], "isolate: false", reason);
    }
    for (const { strategy, index } of joinsOf(namespace, config)) {
      if (strategy !== "tower") continue;
      yield refusal([...path, "joins", index], "strategy: tower", "Tower's jobs are run for one cluster at a time");
    }
  }
}
