import { expect, test } from "vitest";
import { calicoPolicy, manifest } from "../reach/makers.ts";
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
  ]);
});

/** Has the cluster serve a namespaced kind, with any fields. */
async function serve(apiVersion: string, kind: string, plural: string): Promise<void> {
  const [group, name] = apiVersion.split("/");
  const openAPIV3Schema = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  const version = { name, served: true, storage: true, schema: { openAPIV3Schema } };
  await world.create({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: "Namespaced", names: { kind, plural }, versions: [version] },
  });
  await world.kubectl("wait", "--for=condition=Established", `crd/${plural}.${group}`);
}

test("Calico's policies are read where it keeps them in its own group, and so are the cluster's monitors", async () => {
  await serve("projectcalico.org/v3", "NetworkPolicy", "networkpolicies");
  await serve("monitoring.coreos.com/v1", "PodMonitor", "podmonitors");
  const ingress = [{ action: "Allow", source: { namespaceSelector: "projectcalico.org/name == 'pr-17'" } }];
  const monitor = { selector: { matchLabels: { app: "smtp" } }, podMetricsEndpoints: [{ portNumber: 9090 }] };
  await world.client.create(
    "/apis/projectcalico.org/v3/namespaces/mail/networkpolicies",
    calicoPolicy("mail/old", { ingress }),
  );
  await world.create(manifest("monitoring.coreos.com/v1", "PodMonitor", "mail/smtp", monitor));
  const { stdout } = await world.nsjoin("audit", "--cluster", "--rule", "stale-join", "--rule", "shut-out");
  expect(stdout).toContain('mail/old  Calico NetworkPolicy: It names only "pr-17"');
  expect(stdout).toContain("on TCP/9090, and PodMonitor mail/smtp needs that");
});
