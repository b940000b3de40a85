import { describe, expect, test } from "vitest";
import { opening, packet, pod, recordingOf, TIME, trafficOf } from "./records.ts";

const WEB_TO_API = "connections shop/web pay/api TCP/8080";

describe("Hubble", () => {
  test("the records of one connection count once, whichever way each runs and whoever reports it", async () => {
    const records = [
      packet("pay/api:8080", "shop/web:40000"),
      opening("shop/web", "pay/api:8080"),
      opening("shop/web", "pay/api:8080", { node_name: "other" }).flow,
      packet("pay/api:8080", "shop/web:40001", { reply: true }),
    ];
    expect(await trafficOf(records)).toEqual([`${WEB_TO_API} x2`]);
  });

  test("a client that one record shows as a node, and another by its labels alone, is the pod", async () => {
    const labels = ["k8s:app=web", "k8s:io.kubernetes.pod.namespace=shop"];
    const records = [
      packet("pay/api:8080", "node@10.0.0.1:40000"),
      packet("node@10.0.0.1:40000", "pay/api:8080", { source: { identity: 77, labels } }),
    ];
    expect(await trafficOf(records)).toEqual(["connections shop/web pay/api TCP/8080 x1"]);
  });

  test("only a policy's drop is a denial, and it outweighs a point that forwarded the packet", async () => {
    const records = [
      opening("shop/web", "pay/db:5432"),
      opening("shop/web", "pay/db:5432", { verdict: "DROPPED", drop_reason_desc: "POLICY_DENIED" }),
      opening("shop/web", "pay/api:80", { verdict: "DROPPED", drop_reason_desc: "CT_MAP_INSERTION_FAILED" }),
    ];
    expect(await trafficOf(records)).toEqual(["denied shop/web pay/db TCP/5432 x1"]);
  });

  test("a socket's call counts at the Service's back end, unless its packets were seen too", async () => {
    const call = (to: string, fields: object) =>
      packet("shop/web:0", to, { Type: "SOCK", socket_cookie: "7", ...fields });
    const calls = [
      call("10.96.0.9:80", { verdict: "TRACED", destination_service: { namespace: "pay", name: "api" } }),
      call("pay/api:8080", { verdict: "TRANSLATED" }),
    ];
    expect(await trafficOf(calls)).toEqual([`${WEB_TO_API} x1`]);
    const drop = opening("shop/web", "pay/api:8080", { verdict: "DROPPED", drop_reason: 133 });
    expect(await trafficOf([...calls, drop])).toEqual(["denied shop/web pay/api TCP/8080 x1"]);
  });

  test("a namespace of another cluster is not the one of the same name here", async () => {
    const { flow } = opening("shop/web", "pay/api:8080", { node_name: "west/worker" });
    const record = { ...flow, source: { ...flow.source, cluster_name: "east" } };
    expect(await trafficOf([record])).toEqual([expect.stringMatching(/^outside \(cluster east\) shop\/web pay\/api/)]);
  });

  test("a client's port is never taken for a server's, even where the tracker has a connection backwards", async () => {
    expect(await trafficOf([packet("pay/api:443", "shop/web:45000", { is_reply: false })])).toEqual([
      "connections shop/web pay/api TCP/443 x1",
    ]);
    const recording = await recordingOf([packet("pay/api:8080", "shop/web:45000", { is_reply: false })]);
    expect(recording.traffic.map(({ outcome }) => outcome)).toEqual(["server-unknown", "server-unknown"]);
    expect(recording.gaps).toEqual([expect.stringContaining("do not show which end is the server")]);
  });

  test("where two nodes each take the other end for the client, the client is the end with a client's port", async () => {
    const records = [
      packet("pay/api:8080", "shop/web:45000", { is_reply: false }),
      packet("shop/web:45000", "pay/api:8080", { is_reply: false }),
    ];
    expect(await trafficOf(records)).toEqual([`${WEB_TO_API} x1`]);
  });

  test("a socket that one connection shows to be a server's is the server of the others too", async () => {
    const records = [opening("shop/web", "pay/api:50051"), packet("pay/api:50051", "shop/web:20000")];
    expect(await trafficOf(records)).toEqual(["connections shop/web pay/api TCP/50051 x2"]);
  });

  test("two clusters' namespaces of one name are told apart, also without the node's name", async () => {
    const [source, destination] = [{ ID: 7, cluster_name: "east" }, { cluster_name: "west" }].map((keys) => ({
      ...keys,
      namespace: "bank",
      pod_name: "api-0",
    }));
    expect(await trafficOf([opening("bank/a", "bank/b:80", { source, destination, node_name: undefined })])).toEqual([
      "outside bank/api (cluster west) bank/api TCP/80 x1",
    ]);
  });

  test("a SYN that left the client's node is no connection where the server's node drops the client's SYNs", async () => {
    const source = { ...opening("shop/web", "pay/api:8080").flow.source, ID: 7 };
    const leaving = packet("shop/web:45000", "pay/api:8080", { source }, { SYN: true });
    const dropped = opening("shop/web", "pay/api:8080", { verdict: "DROPPED", drop_reason_desc: "POLICY_DENIED" });
    expect(await trafficOf([leaving])).toEqual([`${WEB_TO_API} x1`]);
    expect(await trafficOf([leaving, dropped])).toEqual(["denied shop/web pay/api TCP/8080 x1"]);
  });

  test("a log whose field mask leaves out the ports is an error, and not a quiet cluster", async () => {
    for (const l4 of [undefined, { TCP: { destinationPort: 8080 } }]) {
      await expect(recordingOf([opening("shop/web", "pay/api:8080", { l4 })])).rejects.toThrow("no destination_port");
    }
  });

  test("masked records still show a pod's own node, its labels and a policy's verdict", async () => {
    const destination = { namespace: "pay", pod_name: "api-0", labels: ["k8s:app=api"] };
    const source = { labels: ["reserved:host", "reserved:kube-apiserver"] };
    const { traffic } = await recordingOf([
      opening("node@10.0.0.1", "pay/api:80", { source, destination, trace_observation_point: "TO_ENDPOINT" }),
      opening("shop/web", "pay/db:5432"),
      opening("shop/web", "pay/db:5432", { verdict: "DROPPED", event_type: { type: 5 } }),
    ]);
    expect(traffic).toMatchObject([
      { from: { kind: "own-node" }, to: { labels: { app: "api" } } },
      { port: 5432, outcome: "denied" },
    ]);
  });

  test("many outside addresses become the one block around them", async () => {
    const records = Array.from({ length: 20 }, (_, n) => opening(`203.0.113.${n}`, "shop/web:443"));
    expect(await trafficOf(records)).toEqual(["outside (world) 203.0.113.0/27 shop/web TCP/443 x20"]);
  });
});

describe("Network Observability", () => {
  const ENDS: Record<string, [string, string, string]> = {
    web: ["Pod", "shop", "10.1.0.1"],
    api: ["Pod", "pay", "10.1.0.2"],
    grpc: ["Pod", "pay", "10.1.0.3"],
    svc: ["Service", "pay", "10.96.0.9"],
  };
  const fieldsOf = (side: string, end: string) => {
    const [name = "", port] = end.split(":");
    const [type, namespace, address] = ENDS[name] ?? [];
    return {
      [`${side}Addr`]: address,
      [`${side}Port`]: Number(port),
      [`${side}K8S_Type`]: type,
      [`${side}K8S_Namespace`]: namespace,
      [`${side}K8S_OwnerName`]: name,
    };
  };
  const flow = (from: string, to: string, fields: object = {}) => ({
    ...fieldsOf("Src", from),
    ...fieldsOf("Dst", to),
    Proto: 6,
    TimeFlowEndMs: Date.parse(TIME),
    ...fields,
  });

  test("a connection that shows at a Service and at its back end counts once, at the pod's port", async () => {
    const records = [flow("svc:80", "web:40000"), flow("api:8080", "web:40000"), flow("web:40001", "svc:81")];
    expect(await trafficOf(records)).toEqual(["serviceOnly shop/web Service pay/svc TCP/81 x1", `${WEB_TO_API} x1`]);
    expect(await trafficOf([flow("web:40000", "svc:80", fieldsOf("XlatDst", "api:8080"))])).toEqual([
      `${WEB_TO_API} x1`,
    ]);
  });

  test("the cluster's Services give the back end that the records do not", async () => {
    const ports = [{ protocol: "TCP", port: 80, targetPort: "http" } as const];
    const source = {
      workloads: [pod("pay/api", "10.1.0.2", { namedPorts: [{ name: "http", protocol: "TCP", port: 8080 }] })],
      services: [
        {
          namespace: "pay",
          name: "svc",
          type: "ClusterIP",
          selector: { app: "api" },
          addresses: [],
          ports,
        },
      ],
    };
    expect(await trafficOf([flow("web:40000", "svc:80")], source)).toEqual([`${WEB_TO_API} x1`]);
  });

  test.each([
    ["its SYN-ACK as a number", [flow("grpc:50051", "web:55000", { Flags: 272 })], {}],
    ["its client's SYN in a list", [flow("web:55000", "grpc:50051", { Flags: ["SYN", "ACK"] })], {}],
    ["its many clients' ports", [flow("grpc:50051", "web:55000"), flow("web:34000", "grpc:50051")], {}],
    [
      "its container's ports",
      [flow("grpc:50051", "web:55000")],
      { workloads: [pod("pay/grpc", "10.1.0.3", { ports: [{ protocol: "TCP", port: 50051 }] })] },
    ],
  ])("a server on an ephemeral-looking port is told by %s", async (_, records, source) => {
    expect(await trafficOf(records, source)).toEqual([`connections shop/web pay/grpc TCP/50051 x${records.length}`]);
  });

  test("a reply with both SYN and ACK does not make a server of the client's port", async () => {
    const records = [flow("api:8080", "web:40000", { Flags: 18 }), flow("web:40000", "api:8080", { Flags: 18 })];
    expect(await trafficOf(records)).toEqual([`${WEB_TO_API} x1`]);
  });

  test("a connection to a node's port counts at the pod that it was translated to", async () => {
    const node = { DstAddr: "10.0.0.1", DstK8S_Type: "Node", DstK8S_Namespace: undefined };
    const record = flow("web:40000", "svc:30080", { ...node, ...fieldsOf("XlatDst", "api:8080") });
    expect(await trafficOf([record])).toEqual([`${WEB_TO_API} x1`]);
  });

  test.each([
    [{ NetworkEvents: ["Dropped by network policy pay:closed, direction Ingress"] }, "denied"],
    [{ NetworkEvents: [{ Action: "allow-related" }] }, "passed"],
    [{ PktDropLatestDropCause: "OVS_DROP_LAST_ACTION", PktDropLatestFlags: 2 }, "denied"],
    [{ PktDropLatestDropCause: "OVS_DROP_LAST_ACTION", PktDropLatestFlags: 16 }, "passed"],
    [{ PktDropLatestDropCause: "SKB_DROP_REASON_NO_SOCKET", PktDropLatestFlags: 2 }, "passed"],
  ])("a record with %j was %s", async (fields, outcome) => {
    expect((await recordingOf([flow("web:40000", "api:8080", fields)])).traffic).toMatchObject([{ outcome }]);
  });

  test("an answer of Loki is read over several lines, and sampling and drops are reported", async () => {
    const { SrcK8S_Namespace, ...rest } = flow("web:40000", "api:8080", {
      Sampling: 50,
      NetworkEvents: [{ Action: "drop" }],
    });
    const answer = { data: { result: [{ stream: { SrcK8S_Namespace }, values: [["1", JSON.stringify(rest)]] }] } };
    const { traffic, gaps } = await recordingOf([JSON.stringify(answer, null, 2)]);
    expect(traffic).toMatchObject([{ from: { namespace: "shop" }, outcome: "denied" }]);
    expect(gaps).toEqual([expect.stringContaining("one packet in 50")]);
  });
});

describe("Calico", () => {
  const key = {
    source_name: "web-5f6d7c8b9d-*",
    source_namespace: "shop",
    dest_name: "api-7b9c5d6f4-*",
    dest_namespace: "pay",
  };
  const whisker = {
    ...key,
    start_time: TIME,
    end_time: TIME,
    protocol: "tcp",
    dest_port: 8080,
    action: "Allow",
    reporter: "Src",
  };

  test.each([
    ["Whisker's list", [{ items: [whisker] }]],
    ["Whisker's stream", [`data: ${JSON.stringify(whisker)}`, ""]],
    [
      "Goldmane's JSON",
      [{ flow: { Key: { ...key, proto: "tcp", destPort: "8080", action: "Allow" }, startTime: "1799053200" } }],
    ],
  ])("%s is read", async (_, records) => {
    expect(await trafficOf(records)).toEqual([`${WEB_TO_API} x1`]);
  });

  test("the client's allow is no connection where the server reports its deny in the next interval", async () => {
    const deny = { ...whisker, action: "Deny", reporter: "Dst", start_time: "2027-01-04T09:00:15Z" };
    expect(await trafficOf([whisker, { items: null }, { ...deny, dest_labels: "app=api" }])).toEqual([
      "denied shop/web pay/api TCP/8080 x1",
    ]);
  });

  test("the server's allow stands beside a deny of other pods of the workload in the same interval", async () => {
    const records = ["Allow", "Deny"].map((action) => ({ ...whisker, action, reporter: "Dst" }));
    expect(await trafficOf(records)).toEqual([`${WEB_TO_API} x1`, "denied shop/web pay/api TCP/8080 x1"]);
  });

  test("the server's deny outweighs the client's allow, and an outsider is no pod", async () => {
    const outsider = { ...whisker, source_name: "PUBLIC NETWORK", source_namespace: "-" };
    expect(await trafficOf([whisker, { ...whisker, action: "Deny", reporter: "Dst" }, outsider])).toEqual([
      "outside (world) pay/api TCP/8080 x1",
      "denied shop/web pay/api TCP/8080 x1",
    ]);
  });
});

describe("conntrack", () => {
  const tuple = (from: string, to: string) => {
    const [[source, sport], [destination, dport]] = [from.split(" "), to.split(" ")];
    return `src=${source} dst=${destination} sport=${sport} dport=${dport}`;
  };
  const entry = (client: string, asked: string, server = asked, seenAs = client) =>
    `tcp      6 110 TIME_WAIT ${tuple(client, asked)} ${tuple(server, seenAs)} [ASSURED] mark=0 use=1`;
  const workloads = [pod("shop/web", "10.1.0.1"), pod("pay/api", "10.1.0.2"), pod("pay/six", "fd00::2")];

  test("a connection that is translated and masqueraded on two nodes has its first client and its last server", async () => {
    const records = [
      entry("10.0.0.1 1234", "10.1.0.2 8080"),
      entry("10.1.0.1 40000", "10.96.0.9 80", "10.1.0.2 8080", "10.0.0.1 1234"),
      `tcp      6 300 ESTABLISHED ${tuple("10.1.0.2 8080", "10.1.0.1 40000")} [UNREPLIED] ${tuple("10.1.0.1 40000", "10.1.0.2 8080")}`,
      "icmp     1 29 src=10.1.0.1 dst=10.1.0.2 type=8 code=0 id=1 src=10.1.0.2 dst=10.1.0.1 type=0 code=0 id=1",
      "conntrack v1.4.7 (conntrack-tools): 4 flow entries have been shown.",
    ];
    expect(await trafficOf(records, { workloads })).toEqual([`${WEB_TO_API} x1`]);
    const unnamed = await recordingOf(records);
    expect(unnamed).toMatchObject({ records: 4, period: undefined, gaps: [expect.stringContaining("Give --cluster")] });
    expect(await trafficOf(records)).toEqual(["byAddress 10.1.0.1 10.1.0.2 TCP/8080 x1"]);
  });

  test("a TCP connection that got no answer is left out and counted, but a new one is not yet unanswered", async () => {
    const unreplied = (head: string, port: number) =>
      `${head} ${tuple("10.1.0.1 40000", `10.1.0.2 ${port}`)} [UNREPLIED] ${tuple(`10.1.0.2 ${port}`, "10.1.0.1 40000")}`;
    const records = [
      unreplied("tcp      6 118 SYN_SENT", 22),
      unreplied("    [NEW] tcp      6 120 SYN_SENT", 23),
      unreplied("[DESTROY] tcp      6", 23),
      unreplied("    [NEW] tcp      6 120 SYN_SENT", 8080),
      unreplied("udp      17 28", 8125),
    ];
    expect(await trafficOf(records, { workloads })).toEqual([
      `${WEB_TO_API} x1`,
      "connections shop/web pay/api UDP/8125 x1",
    ]);
    expect((await recordingOf(records, { workloads })).gaps).toEqual([
      expect.stringContaining("2 TCP connections that got no answer"),
    ]);
  });

  test("events have their times, IPv6 addresses match however they are spelt, and a pod's own node is told apart", async () => {
    const six = "fd00:0000:0000:0000:0000:0000:0000:0002 80";
    const records = [
      `[1799053200.500000]\t [DESTROY] ipv6     10 tcp      6 ${tuple("fd00::1 40000", six)} ${tuple(six, "fd00::1 40000")}`,
    ];
    const nodes = [{ name: "worker", labels: {}, addresses: ["fd00::1"] }];
    expect((await recordingOf(records, { workloads, nodes })).traffic).toMatchObject([
      { from: { kind: "own-node" }, to: { name: "six" }, port: 80, last: 1799053200500 },
    ]);
  });
});
