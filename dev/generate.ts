import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { reference } from "./reference.ts";
import "./write-schema.ts";

writeFileSync(join(import.meta.dirname, "..", "docs", "reference.md"), await reference());
