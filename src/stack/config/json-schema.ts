import { z } from "zod";
import { namespacesSchema, writtenStackSchema } from "./schema.ts";
import { PREFIX, TOWER_TOKEN } from "./secrets.ts";

/** JSON Schemas for editors, by file name: one for stack files and one for included files. */
export function editorSchemas(): Record<string, object> {
  const keys = Object.entries(writtenStackSchema.shape).map(([key, schema]) => [PREFIX + key, schema]);
  const config = z.looseObject({
    "kubernetes:context": z.string().optional().describe("The kubeconfig context of the stack's cluster. Required."),
    [TOWER_TOKEN]: z.object({ secure: z.string() }).optional().describe("Tower's token, set with --secret."),
    ...Object.fromEntries(keys),
  });
  const options = { io: "input", target: "draft-7" } as const;
  return {
    "stack.schema.json": z.toJSONSchema(z.looseObject({ config }), options),
    "namespaces.schema.json": z.toJSONSchema(namespacesSchema, options),
  };
}
