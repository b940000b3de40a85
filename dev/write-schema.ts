import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { editorSchemas } from "../src/config/json-schema.ts";

for (const [name, schema] of Object.entries(editorSchemas())) {
  writeFileSync(join(import.meta.dirname, "..", "stacks", name), `${JSON.stringify(schema, null, 1)}\n`);
}
