// Pulumi would compile a TypeScript entry with ts-node. Behind a JavaScript one, Node runs the TypeScript itself.
import { PolicyPack } from "@pulumi/policy";
import { packPolicies } from "./policies.ts";

new PolicyPack("nsjoin", { policies: packPolicies() });
