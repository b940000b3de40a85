import { RBAC_VERSION } from "../kube/rbac.ts";
import type { ConfigurationPolicy, ObjectTemplate } from "./objects.ts";

/** How a ConfigurationPolicy tells the hub what is wrong, and which version of the stack it has found in place. */

/** The controller puts a namespace in a path, where there can be no slash or percent sign. This sign looks like a slash. */
const SLASH = "\u2215";

/** An item that has no name is never written, in either mode. It is reported with its namespace, which is the text. */
export const violation = (text: string) => `
- complianceType: musthave
  objectDefinition: { apiVersion: v1, kind: ConfigMap, metadata: { namespace: {{ printf "%q" (${text} | replace "/" "${SLASH}" | replace "%" "") }} } }`;

/** What the controller puts before such a text. */
const LEAD = "configmaps not found in namespace ";

const VERSION = "nsjoin-version-";

/**
 * The last item of every ConfigurationPolicy: an object that never exists, with the version as its name. The controller
 * may report an old pass with a new spec's generation and message, so only the pass's own result can tell its version.
 */
export function versionItem(version: string): ObjectTemplate {
  const metadata = { name: VERSION + version };
  return {
    complianceType: "mustnothave",
    objectDefinition: { apiVersion: RBAC_VERSION, kind: "ClusterRole", metadata },
  };
}

/** The same for a template, whose data holds the version. */
export const VERSION_ITEM = `\n- ${JSON.stringify(versionItem("{{ $stack.version }}"))}\n`;

const VERSION_PATTERN = `${VERSION}[0-9a-f]+`;

/**
 * A message of compliance is just the version. A violation keeps the controller's own message: to fill in any other, the
 * controller looks up every object of its last pass again, after each write.
 */
export const CUSTOM_MESSAGE = {
  compliant: `{{ range .Policy.status.compliancyDetails }}{{ range .conditions }}{{ regexFind "${VERSION_PATTERN}" .message }}{{ end }}{{ end }}`,
};

/** What is wrong, from a message that lists every item of a pass. nsjoin's own violation is the last, and goes first. */
export function violationsIn(message: string): string {
  const violations = message
    .split(/; (?=violation - |notification - )/)
    .filter((item) => item.startsWith("violation - "))
    .map((item) => item.replace("violation - ", "").replace(LEAD, "").replaceAll(SLASH, "/"));
  // The hub cuts a long message, such as that of a pass with many writes.
  return violations.reverse().join("; ") || "A pass is writing objects";
}

/** Whether a message of compliance is about this very version of a ConfigurationPolicy. */
export function isAbout(message: string, { metadata }: ConfigurationPolicy): boolean {
  return message.endsWith(VERSION + metadata.annotations?.[VERSION_ANNOTATION]);
}

/** On a ConfigurationPolicy, and on the stack's record on a managed cluster. */
export const VERSION_ANNOTATION = "nsjoin/version";
