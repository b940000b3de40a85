import { dump, loadAll } from "js-yaml";
import { expect, test } from "vitest";
import { parseDocuments } from "../../src/sources/documents.ts";
import { yamlPieces } from "../../src/sources/yaml-pieces.ts";

const note = `${"x".repeat(1000)}\n---\nitems:\n- looks like an item\n`;
const items = Array.from({ length: 800 }, (_, i) => ({
  kind: "Namespace",
  metadata: { name: `n${i}`, note },
  list: [i],
}));
const list = { apiVersion: "v1", items, kind: "List" };
const kubectl = dump(list, { seqNoIndent: true });

test.each(
  Object.entries({
    "kubectl's List": kubectl,
    "an indented List that ends with its items": dump({ kind: "List", items }),
    "Lists with CRLF and comments": `# all\n---\n${kubectl}---\n---\n${kubectl}...\n`
      .replaceAll("\n- kind", "\n# next\n- kind")
      .replaceAll("\n", "\r\n"),
    "many documents": items.map((item) => dump(item)).join("---\n"),
  }),
)("%s, parsed in pieces, reads as it does whole", (_, text) => {
  expect([...yamlPieces(text)].flatMap((piece) => piece.items ?? piece).length).toBeGreaterThan(2);
  expect([...parseDocuments(text, "dump.yaml")]).toEqual(loadAll(text));
});

test("a large List whose items share an anchor is read too", () => {
  const labels = { team: "web" };
  const shared = { ...list, items: items.map((item) => ({ ...item, labels })) };
  expect([...parseDocuments(dump(shared), "dump.yaml")]).toEqual([shared]);
});

test.each(["name: n700", "kind: List"])("an error at %s of a large List has its line in the file", (where) => {
  const text = `kind: First\n---\n${kubectl}`.replace(where, `${where}: oops`);
  const line = text.split("\n").findIndex((each) => each.endsWith("oops")) + 1;
  expect(() => [...parseDocuments(text, "dump.yaml")]).toThrow(`dump.yaml:${line}:`);
});
