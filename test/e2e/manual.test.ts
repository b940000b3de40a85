import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { parse, parseDocument, stringify } from "yaml";
import { ROOT, type Sandbox } from "../../dev/sandbox.ts";
import { follow, type ReaderSteps } from "../docs/follow.ts";
import { blocks, commandsOf, GUIDES, RUN_ELSEWHERE } from "../docs/pages.ts";
import { deadPolicies, oldNamespace, towerJoin } from "../rules/audit/old-style.ts";
import { linesOf, opening } from "../sources/flows/records.ts";
import { DEFAULTS, longLived, namespaceObject, shortLived, target } from "./harness/objects.ts";
import { useWorld, World } from "./harness/world.ts";

/** Follows the README and each guide. Most share one cluster, to which the shipped dev stack has been applied. */

const shared = useWorld({ contexts: ["dev-eu", "prod-eu"] });
const guide = (name: string) => `docs/guides/${name}.md`;
const example = (name: string, index: number) => parse(blocks(guide(name), "yaml")[index] ?? "");
const DEV = "stacks/Pulumi.dev.yaml";
const TEMPLATE = "stacks/preview.template.yaml";

/** A reader's Pulumi project, in which the built checkout is the installed package. */
class Project {
  readonly sandbox: Sandbox;

  constructor(world: World, folder: string) {
    this.sandbox = world.newProject(folder);
    // A reader says yes to each preview. Saving the state after every step would only take time.
    for (const key of ["SKIP_CONFIRMATIONS", "SKIP_CHECKPOINTS"]) this.sandbox.env[`PULUMI_${key}`] = "true";
    rmSync(this.path("node_modules"));
    this.write({ "package.json": '{ "type": "module" }' });
    mkdirSync(this.path("node_modules"));
    const packages = readdirSync(join(ROOT, "node_modules")).map((name) => `node_modules/${name}`);
    for (const name of ["dev", ...packages]) symlinkSync(join(ROOT, name), this.path(name));
    symlinkSync(ROOT, this.path("node_modules/nsjoin"));
  }

  path(name: string): string {
    return join(this.sandbox.folder, name);
  }

  read(name: string): string {
    return readFileSync(this.path(name), "utf8");
  }

  /** Writes files. A value that is not text is written as YAML. */
  write(files: Record<string, string | object>): void {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(this.path(name)), { recursive: true });
      writeFileSync(this.path(name), typeof content === "string" ? content : stringify(content));
    }
  }

  /** Sets one value in a YAML file. */
  set(name: string, keys: string[], value: unknown): void {
    const document = parseDocument(this.read(name));
    document.setIn(keys, value);
    this.write({ [name]: String(document) });
  }

  withShippedStacks(): this {
    cpSync(join(ROOT, "stacks"), this.path("stacks"), { recursive: true });
    return this;
  }

  /** Runs a script that must succeed. */
  async run(script: string, env?: NodeJS.ProcessEnv): Promise<string> {
    return (await this.sandbox.run("bash", ["-e", "-c", script], env)).stdout;
  }

  follow(page: string, before?: ReaderSteps): Promise<string> {
    const shell = (line: string) => {
      const tools = line.startsWith("helm") ? [join(ROOT, "dev/run"), "--with", "helm"] : [];
      return this.sandbox.start("env", [...tools, "bash", "-eo", "pipefail", "-c", line]).result;
    };
    return follow(commandsToRun(page), shell, before);
  }
}

function commandsToRun(page: string) {
  const others = RUN_ELSEWHERE.filter((other) => other.page === page);
  return commandsOf(page).filter(({ heading }) => !others.some((other) => (other.heading ?? heading) === heading));
}

const stackFile = (context: string, keys: object) => ({ config: { "kubernetes:context": context, ...keys } });

let platform: Project;

beforeAll(async () => {
  platform = new Project(shared, "platform").withShippedStacks();
  platform.set("Pulumi.yaml", ["config"], example("previews", 0).config);
  platform.set(DEV, ["config", "nsjoin:resources"], "compact");
  platform.set(DEV, ["config", "nsjoin:projects"], {
    web: example("projects", 0)["nsjoin:projects"].web,
    review: example("pipelines", 0)["nsjoin:projects"].review,
    ...example("previews", 1),
  });
  await platform.run("pulumi stack init dev; pulumi up --skip-preview");
  await shared.create(...oldNamespace("mail"), ...deadPolicies("mail", 1));
});

/** A cluster that no stack has touched, and a project that `nsjoin init --stack prod` has made. */
async function newcomer(context: string, objects: object[]): Promise<[World, Project]> {
  const world = await new World().start({ contexts: [context] });
  onTestFinished(() => world.stop());
  await world.create(...objects);
  const project = new Project(world, "newcomer");
  await project.run("rm Pulumi.yaml program.js; nsjoin init --stack prod");
  return [world, project];
}

/** What a page's commands need beside the shipped stacks and the shared cluster, and what they must bring about. */
const SCENARIOS: Record<string, (page: string, project: Project) => Promise<void>> = {
  async README(page, project) {
    expect(await project.follow(page)).toContain("mail/allow-from-gone-0");
    expect(project.read("report.html")).toContain('"payments"');
  },

  async audit(page, project) {
    const items = [...oldNamespace("crm"), ...deadPolicies("crm", 1)];
    const list = { apiVersion: "v1", kind: "List", items };
    project.withShippedStacks().write({ "gitops/clusters/dev/crm.yaml": list, "gitops/clusters/prod/crm.yaml": list });
    expect(await project.follow(page)).toContain("crm/allow-from-gone-0");
  },

  async review(page, project) {
    const commit = (who: string, date: string, message: string) =>
      project.run(
        `git init -q; git add Pulumi.yaml stacks
         git -c user.name=${who} -c user.email=${who.toLowerCase()}@example.com commit -qm "${message}"`,
        { GIT_COMMITTER_DATE: date, GIT_AUTHOR_DATE: date, GIT_CONFIG_GLOBAL: "/dev/null" },
      );
    const payments = "stacks/prod/payments.yaml";
    const withJoin = project.withShippedStacks().read(payments);
    project.set(payments, ["billing", "joins"], []);
    project.set(DEV, ["config", "nsjoin:namespaces", "payments", "contact"], "#payments-oncall");
    await commit("Platform", "2025-12-01T12:00:00Z", "Add the storefront");
    project.write({ [payments]: withJoin });
    await commit("Finance", "2026-01-11T09:30:00Z", "Let billing read the ledger");
    await project.run("git update-ref refs/remotes/origin/main HEAD");
    const joins = [{ to: "payments/postgres", reason: "Indexing the ledger" }];
    project.set(DEV, ["config", "nsjoin:namespaces", "search", "joins"], joins);
    await project.follow(page);
    expect(project.read("comment.md")).toContain("`search` can now reach `payments`");
    expect(project.read("payments.svg")).toMatch(/<svg.*storefront/s);
  },

  async components(page, project) {
    project.write({ "index.ts": blocks(page, "ts")[0] ?? "", [DEV]: stackFile("dev-eu", {}) });
    project.set("Pulumi.yaml", ["plugins"], example("components", 0).plugins);
    writeFileSync(project.path("pulumi-resource-nsjoin"), blocks(page, "js")[0] ?? "", { mode: 0o755 });
    project.set("Pulumi.yaml", ["main"], "index.ts");
    project.set("Pulumi.yaml", ["name"], "program");
    await project.run("pulumi stack init dev");
    expect((await project.follow(page)).match(/pr-101 can now reach shop on TCP\/8080/g)).toHaveLength(2);
  },

  async guard(page) {
    expect(await platform.follow(page)).toMatch(/nsjoin@v[\d.]+ \(local/);
  },

  async projects(page, project) {
    await project.follow(page);
    expect(await project.run("kubectl auth whoami --kubeconfig web.kubeconfig")).toContain("nsjoin-project-web:web");
  },

  async pipelines(page) {
    await platform.follow(page);
    expect(platform.read(".github/workflows/nsjoin-up.yml") + platform.read(".gitlab-ci.yml")).toContain("pipeline up");
    expect(await platform.run("kubectl auth whoami --kubeconfig previews.kubeconfig")).toContain(":previews");
  },

  async previews(page, project) {
    rmSync(project.withShippedStacks().path(TEMPLATE));
    project.write({
      "chart/Chart.yaml": { apiVersion: "v2", name: "app", version: "1.0.0" },
      "chart/templates/nsjoin.yaml": "{{ .Values.nsjoin }}\n",
    });
    await shared.create(namespaceObject("helm-releases"));
    const joined = { "payments.gate.nsjoin/default": "outbound", "pod-security.kubernetes.io/enforce": "restricted" };
    await project.follow(page, {
      "pipeline open"() {
        // The shared cluster has this profile and project applied already.
        expect(parse(project.read("Pulumi.yaml")).config).toEqual(example("previews", 0).config);
        project.set(DEV, ["config", "nsjoin:projects"], example("previews", 1));
        project.set(TEMPLATE, ["config", "nsjoin:external"], ["payments"]);
        project.set(TEMPLATE, ["config", "nsjoin:namespaces"], example("previews", 2));
      },
      "pipeline close": async () => expect(await shared.labels("pr-101")).toMatchObject(joined),
    });
    expect(await shared.namespace("pr-101")).toBeUndefined();
    expect(await shared.labels("pr-102")).toMatchObject(joined);
  },

  async fleet(page, project) {
    const cluster = (name: string, labels: object, namespaces = {}) =>
      stackFile(name, { "nsjoin:cluster": { name, labels }, "nsjoin:namespaces": namespaces });
    const payments = longLived({ policies: { old: { podSelector: {}, ingress: [{}] } } });
    const { config } = example("fleet", 0);
    config["nsjoin:enforcement"].value.placement = { matchLabels: { env: "prod" } };
    project.set("Pulumi.yaml", ["config"], config);
    project.write({
      [DEV]: cluster("dev-eu", { env: "dev" }),
      "stacks/Pulumi.eu.yaml": cluster("prod-eu", example("fleet", 1).config["nsjoin:cluster"].labels),
      "stacks/Pulumi.us.yaml": cluster("prod-us", { env: "prod", openshiftVersion: "4.16.9" }, { payments }),
    });
    await project.follow(page);
  },

  async "default-deny"(page, project) {
    await shared.create(namespaceObject("kiosk"), namespaceObject("stock"));
    project.write({ "flows/hubble.json": linesOf([opening("kiosk/web", "stock/api:8080")]) });
    project.set("Pulumi.yaml", ["name"], "open-cluster");
    const file = "stacks/Pulumi.prod.yaml";
    const printed = await project.follow(page, {
      "nsjoin diff": () => project.set(file, ["config", "nsjoin:namespaces", "stock", "isolate"], true),
    });
    expect(printed).toMatch(/kiosk.*stock.*TCP\/8080/);
    expect(parse(project.read(file)).config["nsjoin:namespaces"].kiosk.joins).toHaveLength(1);
  },

  async runbook(page, project) {
    const label = "ledger.gate.nsjoin/default";
    const namespaces = {
      ledger: target({ gates: { default: {}, postgres: { ports: [5432] } } }),
      shop: longLived({ joins: ["ledger"] }),
      tools: longLived(),
      "pr-7": shortLived(),
      "pr-8": shortLived(),
    };
    project.write({ "stacks/Pulumi.prod.yaml": stackFile("prod-eu", { "nsjoin:namespaces": namespaces }) });
    // The page has many runs, and their previews would double the time.
    project.sandbox.env.PULUMI_OPTION_SKIP_PREVIEW = "true";
    await project.run(`pulumi stack init prod; pulumi up; kubectl label namespace shop ${label}-`);
    // The page has `find` run in the backend's folder.
    project.sandbox.env.PULUMI_BACKEND_URL = `file://${project.path(".")}?metadata=skip`;
    await project.run("mv state/.pulumi .");
    await project.follow(page, {
      "nsjoin revoke": async () => expect(await shared.labels("tools")).toHaveProperty(["ledger.gate.nsjoin/postgres"]),
      "pulumi stack init": () => project.run("pulumi stack rm prod --force --preserve-config"),
      "pulumi stack rename": () => project.run("pulumi stack rename production --stack prod"),
      async closeGates() {
        expect(await shared.namespace("pr-7")).toBeUndefined();
        await shared.kubectl("label", "namespace", "billing", "ledger.gate.nsjoin/postgres=outbound");
      },
      async "nsjoin:eject"() {
        expect([await shared.policyNames("ledger"), await shared.policyNames("pr-8")]).toEqual([DEFAULTS, DEFAULTS]);
        await project.run("pulumi config rm --stack prod nsjoin:closeGates; pulumi up --stack prod");
      },
    });
    expect(await shared.labels("shop")).toHaveProperty([label]);
    expect(await shared.annotations("shop")).not.toHaveProperty(["nsjoin/owner"]);
  },

  async migration(page) {
    const objects = [...oldNamespace("shop"), ...oldNamespace("ledger"), ...towerJoin("shop", "ledger")];
    const [world, project] = await newcomer("prod-eu", [...objects, ...deadPolicies("ledger", 2)]);
    await project.follow(page);
    expect(await world.policyNames("ledger")).toEqual([...DEFAULTS, "gate-default"]);
  },

  async service(page) {
    const objects = [...oldNamespace("api"), ...oldNamespace("sg-3"), ...towerJoin("api", "sg-3")];
    const [world, project] = await newcomer("prod", [...objects, ...deadPolicies("api", 2)]);
    await project.follow(page);
    expect(await world.policyNames("api")).toEqual([...DEFAULTS, "gate-default"]);
    expect(await world.labels("sg-3")).toMatchObject({ "api.gate.nsjoin/default": "both" });
  },
};

test.each(GUIDES.filter((page) => commandsToRun(page).length > 0))("%s works as written", async (page) => {
  const name = basename(page, ".md");
  const project = new Project(shared, name);
  const scenario = SCENARIOS[name];
  await (scenario ? scenario(page, project) : project.withShippedStacks().follow(page));
});
