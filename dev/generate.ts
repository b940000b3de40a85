import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { editorSchemas } from "../src/stack/config/json-schema.ts";
import { ARGUMENT_TYPES_FILE, argumentTypesModule } from "./argument-types.ts";
import { referencePages } from "./reference.ts";
import { ROOT } from "./sandbox.ts";
import { SWEEP_SCRIPT_FILE, sweepScriptModule } from "./sweep-script.ts";

for (const [name, schema] of Object.entries(editorSchemas())) {
  writeFileSync(join(ROOT, "stacks", name), `${JSON.stringify(schema, null, 1)}\n`);
}
for (const [path, text] of Object.entries(referencePages())) writeFileSync(join(ROOT, path), text);
writeFileSync(SWEEP_SCRIPT_FILE, await sweepScriptModule());
writeFileSync(ARGUMENT_TYPES_FILE, argumentTypesModule());
