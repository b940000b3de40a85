import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import type { Surroundings, Workload } from "../../../src/reach/snapshot/surroundings.ts";
import { summaryOf } from "../../../src/reach/traffic/summary.ts";
import { readFlows } from "../../../src/sources/flows/read.ts";

export const TIME = "2027-01-04T09:00:00Z";

/** A folder with these files, which lasts as long as the test. */
export function folderOf(files: Record<string, string | Buffer>): string {
  const folder = mkdtempSync(join(tmpdir(), "nsjoin-flows-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return folder;
}

export function linesOf(records: readonly (object | string)[]): string {
  return records.map((record) => `${typeof record === "string" ? record : JSON.stringify(record)}\n`).join("");
}

export function recordingOf(records: readonly (object | string)[], source?: Partial<Surroundings>) {
  return readFlows([folderOf({ "flows.log": linesOf(records) })], source);
}

/** The traffic as lines such as `connections shop/web pay/api TCP/80 x2`. */
export async function trafficOf(records: readonly (object | string)[], source?: Partial<Surroundings>) {
  const { traffic } = summaryOf(await recordingOf(records, source));
  return traffic.map(({ kind, from, to, port, count }) => `${kind} ${from} ${to} ${port} x${count}`);
}

const identities = new Map<string, number>();

/** `shop/web` is a pod with the label `app: web`, `node@ADDRESS` is another node, and a bare address is the world. */
function hubbleEnd(name: string) {
  if (name.startsWith("node@"))
    return { address: name.slice(5), endpoint: { identity: 6, labels: ["reserved:remote-node"] } };
  if (!name.includes("/")) return { address: name, endpoint: { identity: 2, labels: ["reserved:world"] } };
  const [namespace, app] = name.split("/");
  const identity = identities.get(name) ?? 1000 + identities.size;
  identities.set(name, identity);
  const labels = [`k8s:app=${app}`, `k8s:io.kubernetes.pod.namespace=${namespace}`];
  return {
    address: `10.1.${identity >> 8}.${identity & 255}`,
    endpoint: { identity, namespace, pod_name: `${app}-5f6d7c8b9d-x2v4z`, labels },
  };
}

/** A Hubble record of one packet, whose ends are written `END:PORT`. */
export function packet(from: string, to: string, fields: object = {}, flags: object = { ACK: true }, protocol = "TCP") {
  const [source, destination] = [from, to].map((text) => {
    const [name = "", port] = text.split(":");
    return { ...hubbleEnd(name), port: Number(port) };
  });
  return {
    flow: {
      time: TIME,
      verdict: "FORWARDED",
      IP: { source: source?.address, destination: destination?.address },
      l4: { [protocol]: { source_port: source?.port, destination_port: destination?.port, flags } },
      source: source?.endpoint,
      destination: destination?.endpoint,
      node_name: "worker",
      ...fields,
    },
  };
}

/** The record that opens a connection from `from` to `END:PORT`. */
export function opening(from: string, to: string, fields: object = {}, protocol = "TCP") {
  return packet(`${from}:40000`, to, fields, { SYN: true }, protocol);
}

export function pod(fullName: string, address: string, more: Partial<Workload> = {}): Workload {
  const [namespace = "", name = ""] = fullName.split("/");
  const instance = { name, addresses: [address], node: "worker" };
  return { namespace, name, kind: "Pod", labels: { app: name }, namedPorts: [], hostNetwork: false, instance, ...more };
}
