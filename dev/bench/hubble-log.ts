// node hubble-log.ts COUNT: prints that many Hubble records, as `hubble observe -o jsonpb` does, of 600 pods in 100
// namespaces. Each connection is eight records, and has a client port of its own.
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";

const [PODS, NAMESPACES, START] = [600, 100, Date.parse("2027-01-04T00:00:00Z")];

const pods = Array.from({ length: PODS }, (_, number) => {
  const [namespace, app] = [`team-${number % NAMESPACES}`, `service-${Math.floor(number / NAMESPACES)}`];
  const labels = [
    `k8s:app.kubernetes.io/name=${app}`,
    `k8s:io.cilium.k8s.namespace.labels.kubernetes.io/metadata.name=${namespace}`,
    "k8s:io.cilium.k8s.policy.cluster=default",
    `k8s:io.cilium.k8s.policy.serviceaccount=${app}`,
    `k8s:io.kubernetes.pod.namespace=${namespace}`,
  ];
  const workloads = [{ name: app, kind: "Deployment" }];
  const endpoint = {
    ID: number + 1,
    identity: 1000 + number,
    namespace,
    labels,
    pod_name: `${app}-5f6d7c8b9d-x2v4z`,
    workloads,
  };
  return { address: `10.1.${number >> 8}.${number & 255}`, json: JSON.stringify(endpoint) };
});

const PACKETS = [
  ['"SYN":true', false],
  ['"SYN":true', false],
  ['"SYN":true,"ACK":true', true],
  ['"ACK":true', false],
  ['"PSH":true,"ACK":true', false],
  ['"PSH":true,"ACK":true', true],
  ['"FIN":true,"ACK":true', false],
  ['"FIN":true,"ACK":true', true],
] as const;

function connection(number: number): string {
  const client = { ...pods[number % PODS], port: 32768 + (Math.floor(number / PODS) % 28000) };
  const server = { ...pods[(number + 1 + 37 * (number % 7)) % PODS], port: 8080 };
  const time = new Date(START + 500 * number).toISOString();
  return PACKETS.map(([flags, isReply]) => {
    const [from, to] = isReply ? [server, client] : [client, server];
    const head = `"time":"${time}","verdict":"FORWARDED","ethernet":{"source":"02:00:00:00:00:01","destination":"02:00:00:00:00:02"}`;
    const addresses = `"IP":{"source":"${from.address}","destination":"${to.address}","ipVersion":"IPv4"}`;
    const ports = `"l4":{"TCP":{"source_port":${from.port},"destination_port":${to.port},"flags":{${flags}}}}`;
    const tail = `"Type":"L3_L4","node_name":"worker","event_type":{"type":4},"traffic_direction":"INGRESS","trace_observation_point":"TO_ENDPOINT","is_reply":${isReply},"Summary":"TCP Flags"`;
    return `{"flow":{${head},${addresses},${ports},"source":${from.json},"destination":${to.json},${tail}},"node_name":"worker","time":"${time}"}\n`;
  }).join("");
}

function* log(records: number): Generator<string> {
  for (let number = 0; number < records / PACKETS.length; number++) yield connection(number);
}

await pipeline(Readable.from(log(Number(process.argv[2]))), process.stdout);
