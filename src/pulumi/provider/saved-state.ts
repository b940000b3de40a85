import { gunzipSync, gzipSync } from "node:zlib";
import { Failure } from "../../failure.ts";

/** Pulumi writes the whole state twice for each step, so outputs that only repeat the inputs are kept small. */
export function compress(value: unknown): string {
  return gzipSync(JSON.stringify(value)).toString("base64");
}

export function decompress<T>(text: string): T {
  return JSON.parse(gunzipSync(Buffer.from(text, "base64")).toString());
}

/** The provider SDK cannot send a property whose value is undefined. */
export function withoutUndefined<T>(value: T): T {
  return JSON.parse(JSON.stringify(value));
}

/** A step that failed after changing the cluster. From these fields, the SDK has Pulumi save the state all the same. */
export class PartialFailure extends Failure {
  readonly id: string;
  readonly properties: object;
  readonly reasons: string[];

  constructor(id: string, state: object, reasons: string[]) {
    super(reasons.join("\n"));
    this.id = id;
    this.properties = withoutUndefined(state);
    this.reasons = reasons;
  }
}
