import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { NAMESPACES, namespacePath, policiesPath } from "../../src/kube/paths.ts";
import { towerPolicy } from "../../src/stack/manifests/tower.ts";
import { lineChart } from "./line-chart.ts";
import { ROOT } from "./measure.ts";
import { previews, Rig, TARGET, UP } from "./rig.ts";
import { IS_SMOKE_TEST, type Section, sized } from "./section.ts";

const [BATCH, BATCHES] = [sized(25), sized(4)];

/** Has batches of previews come and go, and counts the policies in `payments` before the first and after each. */
function policiesLeft(scratch: string, comeAndGo: (rig: Rig, batch: Record<string, object>) => Promise<void>) {
  return Rig.use(scratch, async (rig) => {
    await rig.stack("bench", "compact", TARGET);
    await rig.time("pulumi", UP);
    const count = async () => (await rig.cluster.client.list(policiesPath("payments"))).length;
    const points: [number, number][] = [[0, await count()]];
    for (let made = 0; made < BATCH * BATCHES; made += BATCH) {
      await comeAndGo(rig, previews(BATCH, made));
      points.push([made + BATCH, await count()]);
    }
    return points;
  });
}

async function byNsjoin(rig: Rig, batch: Record<string, object>): Promise<void> {
  for (const namespaces of [{ ...TARGET, ...batch }, TARGET]) {
    rig.declare("bench", namespaces);
    await rig.time("pulumi", UP);
  }
}

async function theOldWay(rig: Rig, batch: Record<string, object>): Promise<void> {
  const { client } = rig.cluster;
  const names = Object.keys(batch);
  for (const name of names) {
    await client.create(NAMESPACES, { apiVersion: "v1", kind: "Namespace", metadata: { name, labels: { name } } });
    await client.create(policiesPath(name), towerPolicy({ into: name, from: "payments" }));
    await client.create(policiesPath("payments"), towerPolicy({ into: "payments", from: name }));
    await client.delete(namespacePath(name));
  }
  for (const name of names) await rig.waitUntilGone(name);
}

export const leftovers: Section = {
  name: "leftovers",
  description: "policies left in a long-lived namespace against previews ever made; redraws docs/leftovers.svg",
  async run(scratch) {
    // Nothing here is timed, and most of the time goes on waiting for deletions, so the two run side by side.
    const [theirs, ours] = await Promise.all([policiesLeft(scratch, theOldWay), policiesLeft(scratch, byNsjoin)]);
    const series = [
      { name: "the old way", colour: "#c2410c", points: theirs },
      { name: "nsjoin", colour: "#0369a1", points: ours },
    ];
    const chart = lineChart("Policies left in a long-lived namespace", "previews made and deleted", series);
    if (!IS_SMOKE_TEST) writeFileSync(join(ROOT, "docs", "leftovers.svg"), chart);
    return series.map(({ name, points }) => ({ name, value: points.map(([x, y]) => `${y} after ${x}`).join(", ") }));
  },
};
