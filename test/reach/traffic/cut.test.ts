import { expect, test } from "vitest";
import { stackSnapshot } from "../../../src/reach/snapshot/stack-snapshot.ts";
import { cutTraffic } from "../../../src/reach/traffic/cut.ts";
import { unusedAccessFindings } from "../../../src/rules/audit/unused-access.ts";
import { opening, recordingOf } from "../../sources/flows/records.ts";
import { load } from "../../stack/config/project.ts";

const long = (keys: object = {}) => ({ lifetime: "long-lived", ...keys });
const snapshot = (namespaces: object, keys: object = {}) => stackSnapshot([load({ namespaces, ...keys }).stack]);
const pay = (gate: object) => long({ gates: { default: gate } });
const shop = long({ joins: ["pay"] });
const TO_API = opening("shop/web", "pay/api:80");
const UNLABELLED = { flow: { ...TO_API.flow, destination: { namespace: "pay", pod_name: "api-0" } } };

test.each([
  ["a closed port", TO_API, { pay: pay({}), shop }, { pay: pay({ ports: [443] }), shop }, [true]],
  ["an ended join", TO_API, { pay: pay({}), shop }, { pay: pay({}), shop: long() }, [true]],
  [
    "a gate narrowed to what is used",
    TO_API,
    { pay: pay({}), shop },
    { pay: pay({ pods: { app: "api" }, ports: [80] }), shop },
    [],
  ],
  [
    "a gate narrowed by labels that the flows lack",
    UNLABELLED,
    { pay: pay({}), shop },
    { pay: pay({ pods: { app: "api" } }), shop },
    [false],
  ],
  ["a port that gets a name", TO_API, { pay: pay({}), shop }, { pay: pay({ ports: ["http"] }), shop }, [false]],
  [
    "isolation",
    TO_API,
    { pay: long({ adopt: true, isolate: false }), shop: long() },
    { pay: long({ adopt: true }), shop: long() },
    [true],
  ],
  [
    "a closed gate that another stack's namespace used",
    TO_API,
    { pay: pay({}) },
    { pay: pay({ ports: [443] }) },
    [false],
  ],
  ["a deleted server", TO_API, { pay: pay({}), shop }, { shop: long() }, [true]],
  ["a change to what was closed already", TO_API, { pay: pay({}), shop: long() }, { pay: long(), shop: long() }, []],
  [
    "restricted egress",
    opening("shop/web", "203.0.113.9:443"),
    { shop: long() },
    { shop: long({ egress: "restricted" }) },
    [true],
  ],
])("%s cuts traffic surely, perhaps or not at all", async (_, record, before, after, certainty) => {
  const { cut } = cutTraffic(await recordingOf([record]), [{ before: snapshot(before), after: snapshot(after) }]);
  expect(cut.map(({ isCertain }) => isCertain)).toEqual(certainty);
});

test("ending the join to an external target cuts its traffic, with the count and the last time", async () => {
  const [before, after] = [shop, long()].map((shop) => snapshot({ shop }, { external: ["pay"] }));
  expect(cutTraffic(await recordingOf([TO_API]), [{ before, after }]).cut).toMatchObject([
    { from: "shop/web", to: "pay/api", port: "TCP/80", count: 1, lastSeen: "2027-01-04T09:00:00Z", isCertain: true },
  ]);
});

test("the joins, gates, ports and peers that no traffic used are found, and a short period is called short", async () => {
  const source = snapshot(
    {
      pay: long({ gates: { api: { ports: [80, 81] }, db: { ports: [5432] } }, admit: ["edge"] }),
      shop: long({ joins: ["pay/api", "pay/db"], admit: ["edge"] }),
      pr: { lifetime: "short-lived", joins: [{ to: "pay/api", direction: "both" }] },
    },
    { systemPeers: [{ namespace: "agents" }, { namespace: "metrics" }, { namespace: "edge", optIn: true }] },
  );
  const records = [
    TO_API,
    opening("pay/api", "pr/web:80"),
    opening("edge/proxy", "shop/web:80"),
    opening("metrics/scraper", "pr/web:9090"),
  ];
  const findings = unusedAccessFindings(source, await recordingOf(records));
  expect(
    findings.map(
      ({ rule, namespace, name, message }) => `${rule} ${namespace}/${name}: ${message.split(" in the ")[0]}`,
    ),
  ).toEqual([
    'unused-join pr/pr: "pr" did not use the outbound direction of its join to pay/api',
    'unused-join shop/shop: "shop" did not use its join to pay/db',
    "unused-port pay/gate-api: Nothing came in on TCP/81",
    "unused-gate pay/gate-db: Nothing came in through this gate",
    'unused-peer pay/admit-edge: The system peer "edge" did not come in here',
    'unused-peer agents/agents: The system peer "agents" reached no namespace as such',
  ]);
  expect(findings[0]?.message).toContain("too short to tell");
  const later = [1, 2, 3, 4, 5, 6].map((day) =>
    opening("shop/web", "pay/api:80", { time: `2027-02-0${day}T09:00:00Z` }),
  );
  expect(unusedAccessFindings(source, await recordingOf([...records, ...later]))[0]?.message).toMatch(
    /in the 33 days that the flows cover\.$/,
  );
});

test("flows whose addresses name no pod are refused, and not taken to show that nothing is cut", async () => {
  const entry =
    "tcp 6 9 CLOSE src=10.1.0.1 dst=10.1.0.2 sport=40000 dport=80 src=10.1.0.2 dst=10.1.0.1 sport=80 dport=40000";
  const recording = await recordingOf([entry]);
  expect(() => cutTraffic(recording, [])).toThrow("No address in the flows is that of a known pod");
});
