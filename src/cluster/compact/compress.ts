import { gunzipSync, gzipSync } from "node:zlib";

/** Pulumi writes the whole state twice for each step, so outputs that only repeat the inputs are kept small. */
export function compress(value: unknown): string {
  return gzipSync(JSON.stringify(value)).toString("base64");
}

export function decompress<T>(text: string): T {
  return JSON.parse(gunzipSync(Buffer.from(text, "base64")).toString());
}
