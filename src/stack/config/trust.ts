import { isDeepStrictEqual } from "node:util";
import { authenticatedName } from "../../kube/rbac.ts";
import { NAME_LABEL, requirements, satisfies } from "../../kube/selector.ts";
import { quote } from "../../wording.ts";
import { overlap } from "../model/glob-overlap.ts";
import { POD_SECURITY, TOWER_LABEL } from "../model/labels.ts";
import { PROJECT_ID } from "../model/rancher-ids.ts";
import type { Namespace, Stack } from "../model/stack.ts";
import { DECLARATION } from "./overlays.ts";
import type { ParsedConfig } from "./parse.ts";
import { type KeyPath, type PlacedProblem, placedProblem } from "./problem.ts";

/**
 * An ordinary included file is reviewed by its own team alone. It may therefore give its namespaces nothing that other
 * owners have not offered. `untrusted` has each such file's path, and the same path from the stack file.
 */
export function trustProblems(
  { config, locate }: ParsedConfig,
  stack: Stack,
  untrusted: ReadonlyMap<string, string>,
): PlacedProblem[] {
  if (untrusted.size === 0) return [];
  const fileOf = (name: string) => locate(["namespaces", name, DECLARATION]).file;
  const powersOf = powerFinder(stack, fileOf);
  const found = stack.namespaces.flatMap((namespace) => {
    const at = (...path: KeyPath) => ["namespaces", namespace.name, ...path];
    if (!config.namespaces?.[namespace.name]) return [];
    return [...powersOf(namespace)].flatMap(({ path, what, overlay }) => {
      const written = locate(at(...path));
      // A profile is open to every file, so what counts is who names it.
      const profile = namespace.profiles.findLastIndex((name) =>
        isDeepStrictEqual(locate(["profiles", name, ...path]), written),
      );
      const asked = profile < 0 ? path : ["profile", profile];
      const place = locate(at(...asked));
      const listed = untrusted.get(place.file);
      if (listed === undefined) return [];
      const source = profile < 0 ? "" : ` It comes from the profile ${quote(namespace.profiles[profile])}.`;
      const move = overlay
        ? `Remove it here, and write this under nsjoin:namespaces in the stack file:\n  ${namespace.name}: { overlay: true, ${profile < 0 ? overlay : `profile: ${namespace.profiles[profile]}`} }`
        : "Move the namespace to the stack file.";
      const message = `${what}, so an ordinary included file may not ask for it.${source} ${move}\n${orTrust(listed)}`;
      return placedProblem(place, { path: at(...(path[0] === DECLARATION ? [] : asked)), message });
    });
  });
  // One profile can put the same key into each of a file's hundreds of namespaces.
  return [...Map.groupBy(found, ({ file }) => file).values()].flatMap((inFile) =>
    inFile.slice(0, MOST_FOR_ONE_FILE).map((problem, index) => {
      const more = index === MOST_FOR_ONE_FILE - 1 ? inFile.length - MOST_FOR_ONE_FILE : 0;
      return more > 0 ? { ...problem, message: `${problem.message}\nThis file has ${more} more such keys.` } : problem;
    }),
  );
}

const MOST_FOR_ONE_FILE = 3;

/** The other way out of each refusal. It names the one file, since its glob may match every team's. */
export function orTrust(file: string): string {
  return `Or, if the stack's owners review this file, add this under nsjoin:include:\n  - { files: ${quote(file)}, trusted: true }`;
}

/** A key by which a namespace gets more than a gate offers. */
interface Power {
  readonly path: KeyPath;
  readonly what: string;
  /** The key, as an overlay would write it. */
  readonly overlay?: string;
}

function powerFinder(stack: Stack, fileOf: (namespace: string) => string) {
  const byName = new Map(stack.namespaces.map((namespace) => [namespace.name, namespace]));
  const selected = Map.groupBy(stack.namespaces.flatMap(selectedLabels), ({ requirement }) => requirement.key);
  const subjects = [stack.guard?.admins, stack.guard?.exempt, ...stack.projects.map((it) => it.subjects)];
  const accountHomes = new Set(
    subjects.flatMap((list = []) =>
      list.map((it) => /^system:serviceaccounts?:([^:]+)/.exec(authenticatedName(it))?.[1]),
    ),
  );
  const written = (field: string, key: string, value: string) => `${field}: { ${quote(key)}: ${quote(value)} }`;

  return function* (namespace: Namespace): Generator<Power> {
    const { name, labels, annotations, adopt, project } = namespace;
    if (namespace.global) {
      yield { path: ["global"], what: "A global namespace reaches every other", overlay: "global: true" };
    }
    if (stack.systemPeers.some((peer) => peer.namespace === name)) {
      yield { path: [DECLARATION], what: `The name ${quote(name)} is a system peer's, and reaches other namespaces` };
    } else if (accountHomes.has(name) || /^(openshift|cattle)-/.test(name)) {
      yield { path: [DECLARATION], what: `The ServiceAccounts of ${quote(name)} hold rights beyond it` };
    }
    if (adopt) {
      const overlay = `adopt: ${adopt === true ? "true" : `{ from: ${adopt.from} }`}`;
      yield { path: ["adopt"], what: "adopt takes a namespace that someone else made", overlay };
    }
    for (const [key, value] of Object.entries(labels)) {
      const selector = selected
        .get(key)
        ?.find(({ owner, requirement }) => satisfies(labels, requirement) && fileOf(owner) !== fileOf(name));
      const what = selector
        ? `The policy ${selector.policy} admits whoever has this label`
        : labelPower(key, value, name);
      if (what) yield { path: ["labels", key], what, overlay: written("labels", key, value) };
    }
    const membership = annotations[PROJECT_ID];
    if (membership !== undefined) {
      yield {
        path: ["annotations", PROJECT_ID],
        what: IN_RANCHER,
        overlay: written("annotations", PROJECT_ID, membership),
      };
    }
    const patterns = stack.projects.find((it) => it.name === project)?.namespaces;
    if (stack.rancher && patterns?.every((glob) => !overlap(glob, name))) {
      yield { path: ["project"], what: IN_RANCHER, overlay: `project: ${project}` };
    }
    const members = stack.projects.filter((it) => namespace.projects.includes(it.name));
    const binding = members.find((it) => it.enforceJoins && it.namespaces.some((glob) => overlap(glob, name)));
    if (binding && members.some((it) => it !== binding && it.joins.length > 0)) {
      const what = `A second project's joins would add to those that ${quote(binding.name)} enforces`;
      yield { path: ["project"], what, overlay: `project: [${namespace.projects.join(", ")}]` };
    }
    for (const { to, strategy, direction, index = 0 } of namespace.joins) {
      const target = byName.get(to);
      const isOffered = target?.gates.some(({ pods, ports, from }) => !pods && !ports && !from);
      if (strategy !== "tower" || direction === "inbound" || isOffered) continue;
      if (target && fileOf(to) === fileOf(name)) continue;
      const overlay = `joins: [{ to: ${to}, direction: ${direction}, strategy: tower }]`;
      yield { path: ["joins", index], what: `A Tower join opens all of ${quote(to)}, past its gates`, overlay };
    }
  };
}

const IN_RANCHER = "Rancher gives the members of a project its Secrets and its network";

function labelPower(key: string, value: string, namespace: string): string | undefined {
  if (key === TOWER_LABEL && value !== namespace) return `Tower's policies take this label for ${quote(value)} itself`;
  if (key === PROJECT_ID) return IN_RANCHER;
  const isPrivileged = (key === `${POD_SECURITY}enforce` && value === "privileged") || key === "openshift.io/run-level";
  return isPrivileged ? "This label lets pods onto the host's network, where no policy binds them" : undefined;
}

/** The labels by which a namespace's raw policies admit other namespaces. */
function selectedLabels({ name: owner, policies }: Namespace) {
  return Object.entries(policies).flatMap(([name, { ingress = [] }]) =>
    ingress
      .flatMap(({ from = [] }) => from.map(({ namespaceSelector }) => requirements(namespaceSelector)))
      // A selector that also lists its namespaces by name has offered itself to them.
      .filter((all) => !all.some(({ key, operator }) => key === NAME_LABEL && operator === "In"))
      .flat()
      .filter(({ operator }) => operator === "In" || operator === "Exists")
      .map((requirement) => ({ owner, policy: `${owner}/${name}`, requirement })),
  );
}
