import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { fillTemplate, previewName } from "../../../src/stack/config/stack-template.ts";

test("a number names a preview plainly, and branches that read alike get different names", () => {
  expect(previewName("pr-", "101")).toBe("pr-101");
  const names = ["fix/login", "fix-login", "Fix/Login", "0101"].map((branch) => previewName("pr-", branch));
  expect(new Set(names).size).toBe(4);
  expect(names[0]).toMatch(/^pr-fix-login-[0-9a-f]{10}$/);
});

test("any branch gives a valid name, and stays one string in the stack file", async () => {
  const branches = fc.oneof(
    fc.string({ unit: "binary", size: "medium" }),
    fc.string(),
    fc.constant("x\nconfig: {{name}} $& *a"),
  );
  const property = fc.property(
    branches.filter((branch) => branch.trim() !== ""),
    (branch) => {
      const name = previewName("pr-", branch);
      expect(name).toMatch(/^pr-[a-z0-9-]{0,44}[a-z0-9]$/);
      expect(parse(fillTemplate('"{{name}}": { note: "from {{branch}}" }', { name, branch }))).toEqual({
        [name]: { note: `from ${branch}` },
      });
    },
  );
  await fc.assert(property, { seed: 1 });
});

test("what Pulumi wrote to the file earlier is kept, and a bare placeholder is refused", () => {
  const text = fillTemplate("config: { a: 1 }", {}, "encryptionsalt: v1:abc\nconfig: { old: 2 }\n");
  expect(parse(text)).toEqual({ config: { a: 1 }, encryptionsalt: "v1:abc" });
  expect(() => fillTemplate("a: {{name}}", {})).toThrow("needs quotes");
  expect(() => previewName("kube-", "1")).toThrow("belongs to Kubernetes");
});
