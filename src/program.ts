import { applyStack } from "./index.ts";

export const { namespaces, gates, joins, joiners } = await applyStack();
