import { decideMode } from "../../stack/model/mode.ts";
import type { Stack } from "../../stack/model/stack.ts";

export interface ModeChange {
  readonly stack: string;
  readonly before: string;
  readonly after: string;
}

export function enforces(stack: Stack): boolean {
  return decideMode(stack).mode === "enforce";
}

/** The namespaces that a stack adopted, or adopts, without closing them. Files cannot tell which were open. */
export function possiblyOpen(before: Stack, after: Stack): string[] {
  if (!before.enforcement && !after.enforcement) return [];
  const earlier = new Map(before.namespaces.map((namespace) => [namespace.name, namespace]));
  return after.namespaces
    .filter(({ name, adopt, isolate }) => {
      const was = earlier.get(name);
      return adopt && isolate && (was?.isolate ? !enforces(before) : !enforces(after));
    })
    .map(({ name }) => name);
}

/** A stack that comes or goes in the default mode is no change of mode. */
export function modeChanges(before: Stack, after: Stack): ModeChange[] {
  const isAbsent = ({ namespaces, enforcement, hub, guard }: Stack) =>
    !(namespaces.length || enforcement || hub || guard);
  const [was, is] = [before, after].map((stack) => (isAbsent(stack) ? "none" : rollout(stack))) as [string, string];
  const isPlain = [was, is].every((mode) => mode === "none" || mode === "enforce");
  return was === is || isPlain ? [] : [{ stack: after.owner, before: was, after: is }];
}

/** A hub's clusters are not known here, so any change to how they are chosen counts. */
function rollout(stack: Stack): string {
  const { hub, enforcement } = stack;
  return hub ? `hub ${JSON.stringify({ ...hub, mode: "enforce", ...enforcement })}` : decideMode(stack).mode;
}
