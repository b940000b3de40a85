import ipaddr from "ipaddr.js";
import { z } from "zod";
import { LABEL_VALUE, NAME_LABEL } from "../../kube/selector.ts";
import { didYouMean, quote } from "../../wording.ts";
import { isPattern } from "../model/consent.ts";
import { durationMs, expiryMs } from "../model/expiry.ts";
import {
  GATE_DOMAIN,
  GLOBAL_LABEL,
  isOwner,
  LIFETIME_LABEL,
  MANAGED_BY_LABEL,
  NSJOIN_KEY,
  OPENSHIFT_PEER_LABELS,
  POD_SECURITY,
} from "../model/labels.ts";
import { nameFilter } from "../model/name-filter.ts";
import { parsePort, parsePortRange } from "../model/ports.ts";
import { filledList, mapOf, text, textWhere } from "./shapes.ts";

const DNS_LABEL = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;
const LABEL_VALUE_RULE = "at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end";

function isSubdomain(value: string): boolean {
  return value.length <= 253 && value.split(".").every((part) => DNS_LABEL.test(part));
}

function nameFault(value: string) {
  return (
    !DNS_LABEL.test(value) &&
    "is not a valid name: use at most 63 lower-case letters, digits or '-', with a letter or digit at each end."
  );
}

/** Why nsjoin will not manage or join a namespace of this name, if there is a reason. */
export function namespaceNameFault(value: string): string | false {
  if (value === "default" || value.startsWith("kube-")) {
    return "belongs to Kubernetes, so nsjoin neither manages nor joins it. To admit its pods, use systemPeers.";
  }
  if (value === "same-namespace" || value === "global-namespace") {
    return `is reserved: allow-from-${value} is a default policy.`;
  }
  return nameFault(value);
}

export const name = textWhere(nameFault);
export const namespaceName = textWhere(namespaceNameFault);

function gateFault(value: string) {
  const parts = value.split("/");
  return (parts.length !== 2 || parts.some(nameFault)) && "does not name a gate. Write it as payments/postgres.";
}

export const gateReference = textWhere(gateFault);

export const joinTarget = textWhere((value) => {
  const [to = "", ...gate] = value.split("/");
  return (gate.length > 0 && gateFault(value)) || namespaceNameFault(to);
});

/** Only `*` and `?`, so that admission policies can match it too. */
export const namePattern = textWhere((value) =>
  isPattern(value)
    ? !/^[a-z0-9*?-]{1,63}$/.test(value) && "is not a pattern of names: use lower-case letters, digits, '-', * and ?."
    : nameFault(value),
);

export const policyName = textWhere(
  (value) =>
    (value.length > 63 || !isSubdomain(value)) &&
    "is not a valid policy name: use at most 63 lower-case letters, digits, '-' or '.', with a letter or digit at each end.",
);

export const owner = textWhere(
  (value) => !isOwner(value) && "is not an owner. Write it as project/stack, such as nsjoin/dev.",
);

function keyFault(key: string) {
  const [last = "", ...prefixes] = key.split("/").reverse();
  const valid = last !== "" && LABEL_VALUE.test(last) && prefixes.length <= 1 && prefixes.every(isSubdomain);
  return !valid && `is not a valid key: after an optional "example.com/", use ${LABEL_VALUE_RULE}.`;
}

export const labelKey = textWhere(keyFault);
export const labelValue = textWhere(
  (value) => !LABEL_VALUE.test(value) && `is not a valid label value: use ${LABEL_VALUE_RULE}.`,
);

/** Why `labels` may not set this key, if there is a reason. */
export function reservedLabelFault(key: string): string | false {
  if (key === GLOBAL_LABEL) return "is reserved. Write global: true instead.";
  if (key === LIFETIME_LABEL) return "is reserved. Use the lifetime key instead.";
  if (key === NAME_LABEL) return "is reserved: Kubernetes sets it.";
  if (Object.hasOwn(OPENSHIFT_PEER_LABELS, key)) return "is reserved: OpenShift's default policies admit its bearer.";
  if (key.includes(GATE_DOMAIN)) return "is reserved. Add an entry under joins instead.";
  return (key === MANAGED_BY_LABEL || NSJOIN_KEY.test(key)) && "is reserved: nsjoin sets it.";
}

const POD_SECURITY_KEYS = ["enforce", "audit", "warn"].flatMap((mode) => [mode, `${mode}-version`]);
const POD_SECURITY_LEVELS = ["privileged", "baseline", "restricted"];

function podSecurityFault(key: string, value: string): string | undefined {
  if (!key.startsWith(POD_SECURITY)) return undefined;
  const mode = key.slice(POD_SECURITY.length);
  if (!POD_SECURITY_KEYS.includes(mode)) {
    return `Pod Security has no label ${quote(mode)}.${didYouMean(mode, POD_SECURITY_KEYS)} Its labels: ${POD_SECURITY_KEYS.join(", ")}.`;
  }
  if (mode.endsWith("-version")) {
    return /^(latest|v1\.(0|[1-9]\d*))$/.test(value)
      ? undefined
      : `${quote(value)} is not a version. Write latest or v1.34.`;
  }
  if (POD_SECURITY_LEVELS.includes(value)) return undefined;
  return `${quote(value)} is not a Pod Security level.${didYouMean(value, POD_SECURITY_LEVELS)} The levels: ${POD_SECURITY_LEVELS.join(", ")}.`;
}

export const namespaceLabels = mapOf(
  textWhere((key) => reservedLabelFault(key) || keyFault(key)),
  labelValue,
).superRefine((labels, context) => {
  for (const [key, value] of Object.entries(labels)) {
    const message = podSecurityFault(key, value);
    if (message) context.addIssue({ code: "custom", path: [key], message });
  }
});

export const annotations = mapOf(
  textWhere((key) =>
    NSJOIN_KEY.test(key) || key.startsWith("pulumi.com/") ? "is reserved: nsjoin sets it." : keyFault(key),
  ),
  text,
);

const PORT_FORMS = "80, 8000-8010 or 53/UDP, with rising numbers from 1 to 65535 and TCP, UDP or SCTP";

export const numberedPort = textWhere((value) => !parsePortRange(value) && `is not a port. Write ${PORT_FORMS}.`);

export const port = textWhere(
  (value) => !parsePort(value) && `is not a port. Write ${PORT_FORMS}, or the lower-case name of a container's port.`,
);

export const ports = filledList(port, "List the ports, or remove the key to mean every port.");
export const numberedPorts = filledList(numberedPort, "List the ports, or remove the key to mean every port.");

const anyCidr = z.union([z.cidrv4(), z.cidrv6()]);

export const cidr = textWhere((value) => {
  if (!anyCidr.safeParse(value).success) {
    return "is not an address block. Write it as 10.0.0.0/8, 192.0.2.7/32 or 2001:db8::/32.";
  }
  const [address, length] = ipaddr.parseCIDR(value);
  const network = (address.kind() === "ipv4" ? ipaddr.IPv4 : ipaddr.IPv6).networkAddressFromCIDR(value);
  const single = `${address}/${address.toByteArray().length * 8}`;
  return (
    network.toString() !== address.toString() &&
    `is ambiguous. Write ${network}/${length} for the block, or ${single} for the one address.`
  );
});

export const filled = textWhere((value) => value.trim() === "" && "is empty.");

export const oneLine = textWhere(
  (value) => !/^[^\p{Cc}]{1,200}$/u.test(value.trim()) && "is not one line of 1 to 200 characters.",
).transform((value) => value.trim());

export const duration = textWhere(
  (value) => !durationMs(value) && "is not a duration. Write it as 90s, 30m, 72h, 7d or 1d12h.",
);

export const expiry = textWhere(
  (value) =>
    Number.isNaN(expiryMs(value)) && "is not a date. Write 2027-01-31, or a time with its zone: 2027-01-31T18:00:00Z.",
);

function rangeFault(pattern: string): string | undefined {
  try {
    nameFilter([pattern]);
    return undefined;
  } catch (error) {
    return `is not a pattern: ${(error as Error).message}`;
  }
}

export const glob = textWhere((value) =>
  /^[a-z0-9*?{},.[\]!-]{1,253}$/.test(value)
    ? rangeFault(value)
    : "is not a pattern of names: use lower-case letters, digits, '-', and *, ?, [a-z] or {a,b}.",
);
