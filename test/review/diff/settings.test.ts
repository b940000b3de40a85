import { describe, expect, test } from "vitest";
import { z } from "zod";
import { stackSnapshot } from "../../../src/reach/snapshot/stack-snapshot.ts";
import { reviewAgainstBase } from "../../../src/review/diff/against-base.ts";
import { reviewAgainstCluster } from "../../../src/review/diff/against-cluster.ts";
import { isEmpty, type Review } from "../../../src/review/diff/review.ts";
import { readRevision, templateRevisions } from "../../../src/review/diff/revisions.ts";
import { type KeyTable, NAMESPACE_KEYS, STACK_KEYS } from "../../../src/review/diff/settings/config-keys.ts";
import { loadStack } from "../../../src/stack/config/load.ts";
import { writtenNamespace, writtenStackSchema } from "../../../src/stack/config/schema.ts";
import { clusterManifests } from "../../../src/tenancy/projects/cluster-manifests.ts";
import { rancherManifests } from "../../../src/tenancy/rancher/manifests.ts";
import { sweepWorkload } from "../../../src/tenancy/sweep/manifests.ts";
import { json, shown, sizes } from "./shown.ts";
import { inMemory, loaded, long, short, stackFile } from "./stacks.ts";

const lines = ({ settings }: Review) =>
  settings.map(({ name, key, before, after }) => `${name} ${key}: [${before}] to [${after}]`);

type JsonSchema = z.core.JSONSchema.BaseSchema;

/** The dotted keys of a schema, with `*` for a map's names and a list's places. Selectors and policies are not opened. */
function keysOf(schema: z.ZodType): string[] {
  const walk = (node: JsonSchema, key: string): string[] => {
    if (/(^|\.)(pods|targetPods|from|policies)$/.test(key)) return [key];
    const below = (part: unknown, name: string) =>
      part instanceof Object ? walk(part as JsonSchema, key ? `${key}.${name}` : name) : [];
    const found = [
      ...Object.entries(node.properties ?? {}).flatMap(([name, part]) => below(part, name)),
      ...[node.additionalProperties, node.items].flatMap((part) => below(part, "*")),
      ...(node.anyOf ?? node.oneOf ?? []).flatMap((option) => walk(option, key)),
    ];
    return found.length > 0 ? found : [key];
  };
  const keys = walk(z.toJSONSchema(schema, { io: "input", unrepresentable: "any" }), "");
  return [...new Set(keys.map((key) => key.replace(/(\.\*)+$/, "")))];
}

function treatmentOf(key: string, table: KeyTable) {
  const [nearest = ""] = Object.keys(table)
    .filter((declared) => key === declared || key.startsWith(`${declared}.`))
    .sort((a, b) => b.length - a.length);
  return table[nearest];
}

describe("every config key is reported or declared harmless", () => {
  const pods = { app: "api" };
  const gate = (gate: object) => ({ gates: { default: gate } });
  const join = (join: object) => ({ joins: [{ to: "pay", direction: "both", ...join }] });
  const admit = (entry: object) => ({ admit: [{ peer: "edge", ...entry }] });
  const expose = (entry: object) => ({ expose: { web: { ports: [443], cidrs: ["10.0.0.0/8"], ...entry } } });
  const egress = (entry: object) => ({ egress: { to: [{ cidrs: ["10.0.0.0/8"], ...entry }] } });
  /** For each key that is shown as access, a namespace before and after an edit of that key alone. */
  const EDITS: Record<string, [before: object, after: object]> = {
    global: [{}, { global: true }],
    inside: [{}, { inside: "closed" }],
    policies: [{}, { policies: { raw: { podSelector: {}, ingress: [{}] } } }],
    "gates.*.pods": [gate({}), gate({ pods })],
    "gates.*.ports": [gate({}), gate({ ports: [80] })],
    "gates.*.from": [gate({}), gate({ from: pods })],
    "gates.*.reachJoiners": [
      { egress: "restricted", ...gate({}) },
      { egress: "restricted", ...gate({ reachJoiners: true }) },
    ],
    joins: [{}, { joins: ["pay"] }],
    "joins.*.to": [join({}), join({ to: "pay/db" })],
    "joins.*.gate": [join({}), join({ gate: "db" })],
    "joins.*.direction": [join({}), join({ direction: "inbound" })],
    "joins.*.pods": [join({}), join({ pods })],
    "joins.*.ports": [join({}), join({ ports: [80] })],
    "joins.*.targetPods": [
      { egress: "restricted", ...join({}) },
      { egress: "restricted", ...join({ targetPods: pods }) },
    ],
    "joins.*.strategy": [join({}), join({ strategy: "tower" })],
    admit: [{}, { admit: ["edge"] }],
    "admit.*.peer": [admit({}), admit({ peer: "scraper" })],
    "admit.*.pods": [admit({}), admit({ pods })],
    "admit.*.ports": [admit({}), admit({ ports: ["metrics"] })],
    "expose.*.pods": [expose({}), expose({ pods })],
    "expose.*.ports": [expose({}), expose({ ports: [80] })],
    "expose.*.cidrs": [expose({}), expose({ cidrs: ["0.0.0.0/0"] })],
    "expose.*.except": [expose({}), expose({ except: ["10.1.0.0/16"] })],
    "expose.*.anyone": [expose({}), expose({ cidrs: undefined, anyone: true })],
    egress: [{}, { egress: "restricted" }],
    "egress.cidrs": [{ egress: "restricted" }, { egress: { cidrs: ["10.0.0.0/8"] } }],
    "egress.to.*.cidrs": [egress({}), egress({ cidrs: ["0.0.0.0/0"] })],
    "egress.to.*.except": [egress({}), egress({ except: ["10.1.0.0/16"] })],
    "egress.to.*.ports": [egress({}), egress({ ports: [443] })],
    "egress.to.*.pods": [egress({}), egress({ pods })],
  };
  const NAMESPACE_SCHEMA_KEYS = keysOf(writtenNamespace);

  test("each key of the schema is in a table, and each key of a table is in the schema", () => {
    const stackKeys = Object.keys(writtenStackSchema.shape);
    expect(Object.keys(STACK_KEYS).sort()).toEqual(stackKeys.sort());
    expect(NAMESPACE_SCHEMA_KEYS.filter((key) => key !== "joins" && !treatmentOf(key, NAMESPACE_KEYS))).toEqual([]);
    const isInSchema = (declared: string) => NAMESPACE_SCHEMA_KEYS.some((key) => `${key}.`.startsWith(`${declared}.`));
    expect(Object.keys(NAMESPACE_KEYS).filter((key) => !isInSchema(key))).toEqual([]);
  });

  test("each key that is left to the access tables has an edit that proves it", () => {
    const asAccess = NAMESPACE_SCHEMA_KEYS.filter(
      (key) => key === "joins" || treatmentOf(key, NAMESPACE_KEYS) === "access",
    );
    expect(Object.keys(EDITS).sort()).toEqual(asAccess.sort());
  });

  test.for(Object.entries(EDITS))("an edit of %s has a row, with a cause and its place", ([, sides]) => {
    const [before, after] = sides.map((keys) =>
      loaded(
        {
          pay: long({ gates: { default: { ports: [80] }, db: { ports: [5432] } } }),
          web: ("global" in keys ? long : short)(keys),
        },
        {
          systemPeers: ["edge", "scraper"].map((namespace) => ({ namespace, optIn: true })),
          tower: { url: "https://tower.example.invalid", joinTemplate: "join" },
        },
      ),
    );
    const { access } = reviewAgainstBase([{ before, after }]);
    expect(access).not.toEqual([]);
    for (const { causes } of access) {
      expect(causes).not.toEqual([]);
      expect(causes.filter(({ where }) => !String(where).includes("Pulumi.dev.yaml:1"))).toEqual([]);
    }
  });
});

describe("against a commit", () => {
  const team = { kind: "Group", name: "team" };
  const settings = {
    guard: true,
    projects: {
      previews: { role: "previews", namespaces: ["pr-*"], joins: ["pay"] },
      shop: { role: "deploy", subjects: [team] },
      ops: { role: "deploy", subjects: [team] },
    },
  };
  const edited = (pay: object = {}, more: object = {}) =>
    loaded({ pay: long({ project: "shop", gates: { default: {}, db: {} }, ...pay }) }, { ...settings, ...more });
  const project = (name: keyof typeof settings.projects, keys: object) => ({
    projects: { ...settings.projects, [name]: { ...settings.projects[name], ...keys } },
  });
  const waiver = { rule: "*", namespace: "*", reason: "All", expires: "2020-01-01" };

  test.for<[string, object, object]>([
    ["dev guard: [on] to [off]", {}, { guard: false }],
    ["dev guard.exempt: [] to [team]", {}, { guard: { exempt: ["team"] } }],
    ["dev projects.previews.joins: [] to [pay/db]", {}, project("previews", { joins: ["pay", "pay/db"] })],
    [
      "dev projects.shop.subjects: [] to [{ kind: User, name: guest }]",
      {},
      project("shop", { subjects: [team, { kind: "User", name: "guest" }] }),
    ],
    ['dev waivers: [] to [{ rule: "*", namespace: "*", reason: All, expires: 2020-01-01 }]', {}, { waivers: [waiver] }],
    ["pay project: [shop] to [ops]", { project: "ops" }, {}],
    [
      "pay labels.pod-security.kubernetes.io/enforce: [] to [privileged]",
      { labels: { "pod-security.kubernetes.io/enforce": "privileged" } },
      {},
    ],
    ["pay gates.db.allow: [] to [[]]", { gates: { default: {}, db: { allow: [] } } }, {}],
    ["pay contact: [] to [#pay]", { contact: "#pay" }, {}],
    ["pay gates.db.description: [] to [Ledger]", { gates: { default: {}, db: { description: "Ledger" } } }, {}],
    ["dev sweep.every: [] to [1h]", {}, { sweep: { every: "1h" } }],
    ["pay quota.pods: [] to [5]", { quota: { pods: 5 } }, {}],
  ])("%s is a change", ([line, pay, more]) => {
    const review = reviewAgainstBase([{ before: edited(), after: edited(pay, more) }]);
    expect([lines(review), isEmpty(review)]).toEqual([[line], false]);
    expect(shown(review).summary).not.toContain("No change");
  });

  test.for<[string, object, object]>([
    ["guard is set to off", {}, { guard: false }],
    ["guard changes from on to off", { guard: true }, { guard: false }],
    ["sweep is set to false", { guard: true }, { guard: true, sweep: false }],
    ["eject is set to true", {}, { eject: true }],
    ["include.trusted gains a.yaml", { include: ["a.yaml"] }, { include: [{ files: "a.yaml", trusted: true }] }],
  ])("%s stands apart as a safeguard that is given up", ([words, ...sides]) => {
    const [before, after] = sides.map((more) =>
      loadStack(
        inMemory({ "Pulumi.dev.yaml": stackFile({ pay: long() }, more), "a.yaml": "web: { lifetime: long-lived }" }),
        "dev",
      ),
    );
    const review = reviewAgainstBase([{ before, after }]);
    const losesSweep = Boolean(before?.stack.sweep);
    expect(shown(review)).toEqual({
      summary: `${losesSweep ? "Access: no change. Namespaces: 1 deleted. " : ""}Settings: 1 changed. It gives up 1 safeguard.`,
      rows: {
        "Safeguards given up": [expect.stringContaining(words)],
        ...(losesSweep && { Namespaces: [expect.stringContaining("nsjoin-system, where the sweep runs, is deleted")] }),
      },
    });
    expect(json(review).settings).toMatchObject([{ unsafe: expect.any(String) }]);
    expect(Object.keys(shown(reviewAgainstBase([{ before: after, after: before }])).rows).sort()).toEqual([
      ...(losesSweep ? ["Namespaces"] : []),
      "Settings",
    ]);
  });

  test("defaults that are written out, and harmless keys, are no change", () => {
    const after = edited(
      { isolate: true, adopt: false, labels: {} },
      { guard: {}, platform: "kubernetes", waivers: [], teardownTimeout: "1h" },
    );
    expect(shown(reviewAgainstBase([{ before: edited(), after }]))).toEqual({
      summary: "No change to access or to namespaces.",
      rows: {},
    });
  });

  test("a join is shown even if other access hides it, and so is a later end", () => {
    const joining = (joins: object[]) =>
      loaded({ pay: long({ gates: { default: {} } }), edge: long({ global: true, joins }) });
    const until = (expires: string) => joining([{ to: "pay", expires }]);
    expect(lines(reviewAgainstBase([{ before: joining([]), after: joining([{ to: "pay" }]) }]))).toEqual([
      "edge joins: [] to [pay/default]",
    ]);
    expect(lines(reviewAgainstBase([{ before: until("2998-01-01"), after: until("2999-01-01") }]))).toEqual([
      "edge joins.pay/default.expires: [2998-01-01] to [2999-01-01]",
    ]);
  });

  test("a profile's edit is shown once, however many namespaces use the profile", () => {
    const namespaces = Object.fromEntries(Array.from({ length: 40 }, (_, i) => [`app-${i}`, { profile: "standard" }]));
    const using = (standard: object) =>
      loaded(namespaces, { profiles: { standard: long(standard) }, systemPeers: [{ namespace: "edge", optIn: true }] });
    const review = reviewAgainstBase([
      { before: using({ quota: { pods: 5 } }), after: using({ quota: { pods: 9 }, admit: ["edge"] }) },
    ]);
    expect(lines(review)).toEqual(["standard admit: [] to [{ peer: edge }]", "standard quota.pods: [5] to [9]"]);
    expect(sizes(review)).toEqual([
      ["Opened", 1],
      ["Settings", 2],
    ]);
    expect(shown(review).summary).toContain("Access: 40 opened.");
  });

  test("moving keys into a profile is no change, and an edit of a profile that a project requires is one", () => {
    const keys = { labels: { team: "shop" }, quota: { pods: 5 } };
    const moved = loaded({ a: { profile: "shop" } }, { profiles: { shop: long(keys) } });
    expect(isEmpty(reviewAgainstBase([{ before: loaded({ a: long(keys) }), after: moved }]))).toBe(true);
    const requiring = (pods: number) =>
      loaded(
        {},
        {
          profiles: { preview: { quota: { pods } } },
          projects: { pr: { role: "previews", namespaces: ["pr-*"], profile: "preview" } },
        },
      );
    expect(lines(reviewAgainstBase([{ before: requiring(5), after: requiring(500) }]))).toEqual([
      "preview quota.pods: [5] to [500]",
    ]);
  });

  test("a long list of new subjects goes on over several rows, and none is left out", () => {
    const guests = Array.from({ length: 20 }, (_, i) => ({ kind: "User", name: `guest-${i}` }));
    const after = edited({}, project("shop", { subjects: [team, ...guests] }));
    const { summary, rows } = shown(reviewAgainstBase([{ before: edited(), after }]));
    expect([summary, rows.Settings?.map((row) => row.match(/guest-/g)?.length)]).toEqual([
      "Settings: 1 changed.",
      [10, 10],
    ]);
  });

  test("another context, and another name for the Pulumi project, are changes", () => {
    const file = stackFile({ a: long() });
    const after = inMemory({
      "Pulumi.yaml": "name: other\nplugins: { providers: [] }",
      "Pulumi.dev.yaml": file.replace('"test"', '"prod"'),
    });
    expect(lines(reviewAgainstBase([readRevision(inMemory({ "Pulumi.dev.yaml": file }), after, "dev")]))).toEqual([
      "dev Pulumi project's name: [nsjoin] to [other]",
      "dev Pulumi project's plugins: [] to [{ providers: [] }]",
      "dev kubernetes:context: [test] to [prod]",
    ]);
  });
});

describe("the preview template", () => {
  const never = { from: "pr-*", to: "pay", reach: "never", ports: [5432] };
  const dev = stackFile({ pay: long({ gates: { web: { ports: [80] }, db: { ports: [5432] } } }) }, { expect: [never] });
  const template = (keys: object) =>
    stackFile({ "{{name}}": short({ joins: ["pay/web"], ...keys }) }, { external: ["pay"] });
  const edited = (before: string, after: string, laterDev = dev) => {
    const files = (stack: string, text: string) =>
      inMemory({ "Pulumi.dev.yaml": stack, "preview.template.yaml": text });
    const [base, current] = [files(dev, before), files(laterDev, after)];
    return reviewAgainstBase([readRevision(base, current, "dev"), ...templateRevisions(base, current)]);
  };
  const withWebGate = (gate: string) => edited(template({}), template({}), dev.replace('{"ports":[80]}', gate));

  test("an unedited template has a row only if a wider gate lets its previews break a never", () => {
    const ofPreviews = (gate: string) => withWebGate(gate).access.filter(({ from }) => from === "pr-0");
    expect(ofPreviews('{"ports":[80,443]}')).toEqual([]);
    expect(ofPreviews('{"ports":[80,5432]}')).toMatchObject([
      { breaks: [{ text: expect.stringContaining("pr-* never") }] },
    ]);
  });

  test("a change after which no preview can be applied is warned of, whichever file it edits", () => {
    const warnings = ({ warnings }: Review) => warnings.map(({ where, message }) => `${where} ${message}`);
    expect(warnings(withWebGate('{"ports":[80],"allow":["shop"]}'))).toEqual([
      expect.stringMatching(/^preview.template.yaml:1 A preview's pulumi up would be refused.*allows only shop/),
    ]);
    expect(warnings(edited(template({}), template({ joins: ["pay/wbe"] })))).toEqual([
      expect.stringContaining('no gate "wbe"'),
    ]);
    expect(warnings(withWebGate('{"ports":[80],"allow":["pr-*"]}'))).toEqual([]);
  });

  test("a new join is judged as one preview's, and is marked if it breaks a never", () => {
    const review = edited(template({}), template({ joins: ["pay/web", "pay/db"] }));
    expect(json(review).access).toMatchObject([
      {
        kind: "opened",
        from: "pr-0",
        causes: [{ what: "join pay/db", where: "preview.template.yaml:1" }],
        breaks: ["pr-* never reaches pay on TCP/5432 (Pulumi.dev.yaml:1)"],
      },
    ]);
    expect(review.namespaces).toEqual([]);
  });

  test("its settings and its context are compared, and a comment is no change", () => {
    expect(lines(edited(template({ ttl: "7d" }), template({ ttl: "70d" }).replace('"test"', '"prod"')))).toEqual([
      "preview.template.yaml kubernetes:context: [test] to [prod]",
      "preview.template.yaml pr-0: ttl: [7d] to [70d]",
    ]);
    expect(isEmpty(edited(template({}), `# Previews\n${template({})}`))).toBe(true);
  });

  test("an edit that breaks it is a change", () => {
    expect(lines(edited(template({}), template({ lifetime: "brief" })))).toEqual([
      "preview.template.yaml the whole file: [valid] to [not valid]",
    ]);
  });
});

describe("against a cluster", () => {
  const projects = (name: string) => ({ shop: { role: "deploy", subjects: [{ kind: "Group", name }] } });
  const pay = (level: string, pods: number) => ({
    pay: long({ project: "shop", labels: { "pod-security.kubernetes.io/enforce": level }, quota: { pods } }),
  });
  const applied = loaded(pay("restricted", 5), { guard: true, projects: projects("team") });
  const against = (after: typeof applied) =>
    reviewAgainstCluster(stackSnapshot([applied.stack]), [after], {
      tenancy: clusterManifests(applied.stack).filter(({ kind }) => /Admission|Role/.test(kind)),
      sweep: sweepWorkload(applied.stack).find(({ kind }) => kind === "CronJob"),
    });

  test("another image for the sweep is a change, and so is its end", () => {
    const sweeping = (sweep: unknown) =>
      against(loaded(pay("restricted", 5), { guard: true, projects: projects("team"), sweep }));
    expect(lines(sweeping({ image: "example.invalid/node" }))).toEqual([
      expect.stringMatching(/^dev sweep.image: .* to \[example.invalid\/node]$/),
    ]);
    expect(shown(sweeping(false)).rows["Safeguards given up"]).toEqual([
      expect.stringContaining("sweep is set to false"),
    ]);
  });

  test("the stack that was applied is no change", () => {
    expect(isEmpty(against(applied))).toBe(true);
  });

  test("a label or annotation may have a name that every JavaScript object has", () => {
    const marked = loaded({ pay: long({ labels: { constructor: "a" }, annotations: { toString: "b" } }) });
    const plain = loaded({ pay: long() });
    expect(lines(reviewAgainstCluster(stackSnapshot([plain.stack]), [marked]))).toEqual([
      "pay labels.constructor: [] to [a]",
      "pay annotations.toString: [] to [b]",
    ]);
  });

  test("a rule that loses its resourceNames is a change", () => {
    const role = (keys: object) =>
      loaded(
        {},
        { projects: { shop: { role: [{ apiGroups: [""], resources: ["secrets"], verbs: ["get"], ...keys }] } } },
      );
    const { stack } = role({ resourceNames: ["one"] });
    const tenancy = clusterManifests(stack).filter(({ kind }) => /Role/.test(kind));
    expect(lines(reviewAgainstCluster(stackSnapshot([stack]), [role({})], { tenancy }))).toEqual([
      "dev projects.shop: ClusterRole nsjoin-project-shop: [present] to [changed]",
    ]);
  });

  test("a project's subjects are compared with Rancher's, in whichever namespace Rancher keeps them", () => {
    const rancher = { context: "rancher", clusterId: "c-m-abcde", url: "https://rancher.example.invalid" };
    const on = (name: string) => loaded({}, { rancher, projects: projects(name) });
    const { stack } = on("team");
    const objects = rancherManifests(stack).map((it) =>
      it.kind === "ProjectRoleTemplateBinding" ? { ...it, metadata: { ...it.metadata, namespace: "p-other" } } : it,
    );
    const subjects = (name: string) =>
      reviewAgainstCluster(stackSnapshot([stack]), [on(name)], { rancher: new Map([["dev", objects]]) }).settings.map(
        ({ before, after }) => [before, after],
      );
    expect(subjects("team")).toEqual([]);
    expect(subjects("guests")).toEqual([
      [["Group team"], []],
      [[], ["Group guests"]],
    ]);
  });

  test("what the cluster keeps no record of is noted: some keys, and the policies of a Tower join that has ended", () => {
    const tower = { url: "https://tower.example.invalid", joinTemplate: "join" };
    const joining = (joins: object[]) => loaded({ a: short(), b: short({ joins }) }, { tower });
    const joined = joining([{ to: "a", strategy: "tower" }]);
    const noted = (after: typeof joined) =>
      reviewAgainstCluster(stackSnapshot([joined.stack]), [after]).caveats.map(({ subjects }) => subjects);
    expect([noted(joined), noted(joining([]))]).toEqual([[["tower"]], [["tower"], ["a/allow-from-b"]]]);
  });

  test("the guard, a project's subjects, a label and a quota are compared with the cluster's", () => {
    expect(lines(against(loaded(pay("privileged", 9), { projects: projects("guests") })))).toEqual(
      expect.arrayContaining([
        "dev guard: ValidatingAdmissionPolicyBinding nsjoin-guard-marks: [present] to []",
        "pay projects.shop: RoleBinding nsjoin-project-shop: [Group team] to [Group guests]",
        "pay labels.pod-security.kubernetes.io/enforce: [restricted] to [privileged]",
        'pay quota: [{ hard: { pods: "5" } }] to [{ hard: { pods: "9" } }]',
      ]),
    );
  });
});
