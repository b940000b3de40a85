import { formatPorts } from "../../../reach/connections/ports.ts";
import type { Cause, Use } from "../contents.ts";

export function number(amount: number): string {
  return amount.toLocaleString("en");
}

export function amountOf(amount: number, noun: string): string {
  return `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

export function shownTime(time: number): string {
  return `${new Date(time).toISOString().slice(0, 16).replace("T", " ")} UTC`;
}

/** Such as "in 3 days" or "2 hours ago". */
export function distanceInWords(time: number, now: number): string {
  const minutes = (time - now) / 60_000;
  const units = [
    ["day", 1440],
    ["hour", 60],
  ] as const;
  const [unit, size] = units.find(([, size]) => Math.abs(minutes) >= 2 * size) ?? (["minute", 1] as const);
  return new Intl.RelativeTimeFormat("en").format(Math.round(minutes / size), unit);
}

export function causeInWords({ what, holder, where, reason, until, rule }: Cause): string {
  return [
    what,
    holder && ` in ${holder}`,
    where && ` (${where.text})`,
    until !== undefined && ` until ${shownTime(until)}`,
    reason && `: ${reason}`,
    rule && `: ${rule}`,
  ]
    .filter(Boolean)
    .join("");
}

export function useInWords(use: Use | undefined): string {
  if (!use) return "not seen";
  const ports = use.ports.length > 0 ? `on ${formatPorts(use.ports)}` : "to a Service";
  return `${amountOf(use.count, "connection")} ${ports}${use.last ? `, last ${shownTime(use.last)}` : ""}`;
}
