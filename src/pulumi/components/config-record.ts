import type * as pulumi from "@pulumi/pulumi";
import { CONFIG_RECORD_TYPE, type ConfigRecord } from "../../sources/pulumi-preview.ts";
import { ComponentResource } from "../sdk.ts";

/**
 * Saves a cluster's checked config in the state, where `pulumi preview --json` shows it beside the next one. It comes
 * after the namespaces, so that a run which fails leaves the earlier config on record.
 */
export function registerConfigRecord(name: string, record: ConfigRecord, dependsOn: pulumi.Resource[]): void {
  new ComponentResource(CONFIG_RECORD_TYPE, name, record, { dependsOn });
}
