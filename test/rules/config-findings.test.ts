import { expect, test } from "vitest";
import { blockedJoinFindings } from "../../src/rules/config-findings.ts";
import { peer } from "../reach/makers.ts";
import { load } from "../stack/config/project.ts";

const DNS = { ports: [{ port: 53, protocol: "UDP" }] };

test.each([
  ["DNS alone", [DNS], 1],
  ["another namespace and addresses", [{ to: [peer("other"), { ipBlock: { cidr: "192.0.2.0/24" } }] }], 1],
  ["the target", [DNS, { to: [peer("pay", { app: "db" })] }], 0],
  ["a label that the target may have", [{ to: [{ namespaceSelector: { matchLabels: { team: "red" } } }] }], 0],
  ["anywhere on one port", [{ ports: [{ port: 443 }] }], 0],
])(
  "a join is reported as blocked only if raw egress cannot lead to its target: a way out to %s",
  (_, egress, warnings) => {
    const shop = { lifetime: "long-lived", joins: ["pay"], policies: { out: { podSelector: {}, egress } } };
    expect(blockedJoinFindings(load({ external: ["pay"], namespaces: { shop } }).stack)).toHaveLength(warnings);
  },
);
