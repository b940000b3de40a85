import { describe, expect, test } from "vitest";
import { environmentsAgainstBase } from "../../../src/review/diff/against-base.ts";
import { environmentDifferences } from "../../../src/review/diff/against-stack.ts";
import { environmentsJson } from "../../../src/review/diff/format/json.ts";
import { outline } from "../../../src/review/diff/format/outline.ts";
import { sideBySide, sideBySideJson } from "../../../src/review/diff/format/side-by-side.ts";
import { inWords } from "./shown.ts";
import { inMemory, long, short, stackFile } from "./stacks.ts";

const NAMES = ["dev", "staging", "prod"];
type Keys = Record<string, object>;

/** Three environments that include `shared`, each with its `own` keys. */
function project(shared: object, own: Keys = {}) {
  const files = NAMES.map((name) => {
    const { namespaces = {}, ...more } = (own[name] ?? {}) as { namespaces?: object };
    const text = stackFile(namespaces, { include: [{ files: "shop.yaml", trusted: true }], ...more }).replace(
      '"test"',
      `"${name}-eu"`,
    );
    return [`Pulumi.${name}.yaml`, text];
  });
  return inMemory({ "shop.yaml": JSON.stringify(shared), ...Object.fromEntries(files) });
}

const everywhere = (keys: object): Keys => Object.fromEntries(NAMES.map((name) => [name, keys]));
const pay = long({ contact: "#pay", gates: { db: { ports: [5432] } } });
const [apart, joined] = [
  { pay, web: long() },
  { pay, web: long({ joins: [{ to: "pay/db", reason: "Audit", expires: "2999-01-01" }] }) },
];
const OPENED =
  "web can now reach pay on TCP/5432. Reason: “Audit”. Until 2999-01-01. Cause: join pay/db (shop.yaml:1). Contact: #pay.";

describe("several environments", () => {
  const reviewed = (before: ReturnType<typeof project>, after: typeof before) =>
    environmentsAgainstBase(before, after, NAMES);
  const shown = (...sides: Parameters<typeof reviewed>) => inWords(outline(reviewed(...sides)));

  test("a change that is the same everywhere is said once, with its reason and its gate's contact", () => {
    expect(shown(project(apart), project(joined))).toEqual({
      summary: "Access: 1 opened. Namespaces: no change. The same in every environment.",
      rows: { Opened: [OPENED] },
    });
  });

  test("a change that opens more in one environment is marked in each", () => {
    const own = { prod: { namespaces: { pay: { overlay: true, gates: { db: { ports: [22] } } } } } };
    const { summary, rows } = shown(project(apart, own), project(joined, own));
    expect(rows.Opened).toEqual([`[dev,staging] ${OPENED}`, `[prod] ${OPENED.replace("TCP/", "TCP/22, TCP/")}`]);
    expect(summary).toMatch(/The environments differ\.$/);
  });

  test("a change is the same everywhere, although the pair has other access in one environment", () => {
    const gates = { db: { ports: [5432] }, api: { pods: { app: "api" } } };
    const own = { prod: { namespaces: { web: { overlay: true, joins: ["pay/api"] } } } };
    const [before, after] = [apart, joined].map((it) => project({ ...it, pay: { ...pay, gates } }, own));
    expect(before && after && shown(before, after).rows).toEqual({ Opened: [OPENED] });
  });

  test("an environment that the change does not touch is named", () => {
    const after = project(apart, { dev: { namespaces: { scratch: short() } } });
    expect(shown(project(apart), after)).toEqual({
      summary: "Access: no change. Namespaces: 1 created. No change in staging and prod.",
      rows: { Namespaces: ["[dev] scratch is created: short-lived, reclaim: delete (Pulumi.dev.yaml:1)."] },
    });
  });

  test("the same edit in each stack's own file is one row, with each file", () => {
    expect(shown(project(apart), project(apart, everywhere({ external: ["auth"] }))).rows).toEqual({
      Settings: [
        "In the stacks dev, staging and prod, external gains auth (Pulumi.dev.yaml:1, Pulumi.staging.yaml:1, Pulumi.prod.yaml:1).",
      ],
    });
  });

  test("refusals lead, then broken expectations, cut connections and opened access", () => {
    const never = { prod: { expect: [{ from: "web", to: "pay", reach: "never" }] } };
    const before = { ...apart, old: long({ joins: ["pay/db"] }), kept: long({ adopt: true }) };
    const after = { ...joined, old: long(), kept: long({ adopt: true, isolate: false }), new: short({ ttl: "1d" }) };
    const { rows } = shown(project(before, never), project(after, never));
    expect(Object.keys(rows)).toEqual([
      "Refused by pulumi up",
      "Broken expectations",
      "Closed or narrowed",
      "Opened",
      "Namespaces",
      "Settings",
      "New warnings",
      "Routine settings of new namespaces",
    ]);
    expect([rows["Broken expectations"], rows.Opened]).toEqual([
      [expect.stringMatching(/^\[prod\] web can now .* This breaks “web never reaches pay” \(Pulumi.prod.yaml:1\)/)],
      [`[dev,staging] ${OPENED}`],
    ]);
  });

  test("a broken always has a row of its own, and the summary says where up refuses", () => {
    const always = { prod: { expect: [{ from: "web", to: "pay", reach: "always" }] } };
    const { summary, rows } = shown(project(joined, always), project(apart, always));
    expect(summary).toMatch(/^pulumi up refuses this in prod, since an expectation is broken/);
    expect(rows["Broken expectations"]).toEqual([expect.stringMatching(/^\[prod\] .*always reaches pay/)]);
  });

  test("a new namespace's quota folds away, and its privileged pods do not", () => {
    const labels = { team: "a", "pod-security.kubernetes.io/enforce": "privileged" };
    const { rows } = shown(project(apart), project({ ...apart, new: long({ labels, quota: { pods: 5 } }) }));
    expect(rows.Settings).toEqual([expect.stringContaining("privileged")]);
    expect(rows["Routine settings of new namespaces"]).toHaveLength(2);
  });

  test("thousands of pairs that close everywhere are said once, though one environment has another namespace", () => {
    const many = (keys: object) =>
      Object.fromEntries(Array.from({ length: 105 }, (_, i) => [`ns-${i}`, long({ adopt: true, ...keys })]));
    const own = { dev: { namespaces: { extra: long() } } };
    const { summary, rows } = shown(project(many({ isolate: false }), own), project(many({}), own));
    expect(rows["Closed or narrowed"]?.map((row) => row.split(" ", 2).join(" "))).toEqual([
      "Anyone can",
      "[dev] extra",
      "ns-0, ns-1,",
    ]);
    expect(summary).toContain(`${105 + 105 + 105 * 104} closed`);
  });

  test("a stack that is pointed at another's cluster is an error that names the line", () => {
    const files = project(apart);
    const moved = { ...files, read: (path: string) => files.read(path)?.replace("prod-eu", "staging-eu") };
    expect(() => reviewed(files, moved)).toThrow(
      /^Pulumi.prod.yaml:1 .*from "prod-eu" to "staging-eu", the cluster of staging/s,
    );
  });

  test("the JSON has its usual lists, and each row names its environment", () => {
    expect(JSON.parse(JSON.stringify(environmentsJson(reviewed(project(apart), project(joined)))))).toMatchObject({
      environments: NAMES.map((name) => ({ name, context: `${name}-eu`, stacks: [name] })),
      namespaces: [],
      access: NAMES.map((environment) => ({ environment, kind: "opened", causes: [{ where: "shop.yaml:1" }] })),
    });
  });
});

describe("one stack against another", () => {
  const differences = (own: Keys, stack = "prod", against = "staging") =>
    environmentDifferences(project(joined, own), stack, against);
  const shown = (...args: Parameters<typeof differences>) => inWords(sideBySide(differences(...args)));

  test("stacks that differ only in their contexts are the same", () => {
    expect(shown({})).toEqual({ summary: "prod and staging have the same namespaces, access and settings.", rows: {} });
  });

  test("what an overlay drops is traced to that overlay, and is the same from either side", () => {
    const own = { staging: { namespaces: { web: { overlay: true, drop: ["joins.pay/db"] } } } };
    const rows = {
      "Only in prod": [expect.stringMatching(/^web can reach pay .*\(Pulumi.staging.yaml:1, shop.yaml:1\)/)],
    };
    expect([shown(own).rows, shown(own, "staging", "prod").rows]).toEqual([rows, rows]);
  });

  test("a namespace of one stack is listed with its access, and is neither created nor deleted", () => {
    const egress = { to: [{ cidrs: ["10.0.0.0/8"] }] };
    const own = {
      staging: {
        namespaces: { load: short({ joins: ["pay/db", "auth"], egress, quota: { pods: 1 } }) },
        external: ["auth"],
      },
    };
    expect(shown(own).rows).toEqual({
      "Only in staging": [
        "The namespace load (Pulumi.staging.yaml:1).",
        expect.stringMatching(/^load can reach pay on TCP\/5432/),
        expect.stringMatching(/^load joins auth\/default \(outbound\)/),
      ],
      Settings: ["external has auth only in staging (Pulumi.staging.yaml:1)."],
    });
  });

  test("settings stand side by side, with what decides whether a namespace is deleted", () => {
    const own = {
      prod: { guard: true, namespaces: { web: { overlay: true, quota: { pods: 9 } } } },
      staging: { guard: false, namespaces: { web: { overlay: true, reclaim: "delete" } } },
    };
    expect(JSON.parse(JSON.stringify(sideBySideJson(differences(own)))).settings).toMatchObject([
      { key: "guard", stack: ["on"], against: ["off"], where: ["Pulumi.prod.yaml:1", "Pulumi.staging.yaml:1"] },
      { key: "quota.pods", stack: ["9"], against: [], where: ["Pulumi.prod.yaml:1"] },
      { key: "reclaim", stack: ["retain"], against: ["delete"], where: ["Pulumi.staging.yaml:1"] },
    ]);
  });
});
