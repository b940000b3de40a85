/** Prints config to paste. The policy pack does so too, and loading a YAML library would slow every Pulumi run. */

const FLOW_WIDTH = 80;

/** A word, a label's key, a key of Pulumi's config, an address block, or a port with its protocol. */
const PLAIN_TEXT = /^([a-z][\w./-]*(:[a-z]+)?|\d[\d.-]*\/\w+)$/i;
/** What YAML 1.1 or 1.2 would read as something other than text. */
const NOT_TEXT = /^(y|n|yes|no|on|off|true|false|null|e[+-]?\d+)$/i;

/** A value as YAML on one line, without the keys whose value is undefined. */
export function flowText(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(flowText).join(", ")}]`;
  if (value instanceof Object) {
    const entries = Object.entries(value)
      .filter(([, item]) => item !== undefined)
      .map(([key, item]) => `${flowText(key)}: ${flowText(item)}`);
    return entries.length > 0 ? `{ ${entries.join(", ")} }` : "{}";
  }
  return typeof value === "string" && PLAIN_TEXT.test(value) && !NOT_TEXT.test(value) ? value : JSON.stringify(value);
}

/** A map or list as people write it in a stack file: an entry on each line, and a short entry on one line. */
export function blockLines(value: object): string[] {
  if (Array.isArray(value)) return value.map((item) => `- ${flowText(item)}`);
  return Object.entries(value).flatMap(([key, item]) =>
    item instanceof Object && needsLines(item)
      ? [`${flowText(key)}:`, ...blockLines(item).map((line) => `  ${line}`)]
      : `${flowText(key)}: ${flowText(item)}`,
  );
}

function needsLines(item: object): boolean {
  if ("ports" in item) return false;
  const holdsMaps = Object.values(item).some((inner) => inner instanceof Object && !Array.isArray(inner));
  return holdsMaps || "joins" in item || "admit" in item || flowText(item).length > FLOW_WIDTH;
}
