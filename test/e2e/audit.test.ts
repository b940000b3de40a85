import { expect, test } from "vitest";
import { POD_SPEC } from "./harness/objects.ts";
import { CONTEXT } from "./harness/stack.ts";
import { useWorld } from "./harness/world.ts";

const world = useWorld();

const STACK = `config:
  kubernetes:context: ${CONTEXT}
  nsjoin:namespaces:
    mail:
      lifetime: long-lived
      quota: { requests.cpu: 2000m, requests.memory: 1024Mi }
      limits: { max: { memory: 1Gi } }
      expose: { smtp: { anyone: true, ports: [25] } }
`;

async function audit(): Promise<string[]> {
  const { stdout, output } = await world.nsjoin("audit", "--cluster", "--stack", "audited", "--json");
  expect(stdout, output).toContain("findings");
  return JSON.parse(stdout).findings.map(({ rule, name }: { rule: string; name: string }) => `${rule} ${name}`);
}

test("a live cluster's respelt quantities are no drift, and its quotas, workloads and Services are judged", async () => {
  world.write("stacks/Pulumi.audited.yaml", STACK);
  const rendered = JSON.parse((await world.nsjoin("render", "--stack", "audited", "--json")).stdout);
  await world.create(...(rendered.items ?? rendered));
  expect(await audit()).toEqual([]);

  const [metadata, labels] = [{ namespace: "mail", name: "smtp" }, { app: "smtp" }];
  const template = { metadata: { labels }, spec: POD_SPEC };
  const ports = [{ port: 25, targetPort: 2525 }];
  await world.create(
    { apiVersion: "apps/v1", kind: "Deployment", metadata, spec: { selector: { matchLabels: labels }, template } },
    { apiVersion: "v1", kind: "Service", metadata, spec: { type: "LoadBalancer", selector: labels, ports } },
  );
  await world.kubectl("-n", "mail", "patch", "quota", "nsjoin-quota", "-p", '{"spec":{"hard":{"requests.cpu":"3"}}}');
  await world.kubectl("-n", "mail", "delete", "limitrange", "nsjoin-limits");
  expect(await audit()).toEqual([
    "differs-from-stack nsjoin-limits",
    "differs-from-stack nsjoin-quota",
    "service-port expose-smtp",
    "shut-out default-deny",
  ]);
});
