import { expect, test } from "vitest";
import { parseConfig } from "../../../src/stack/config/parse.ts";
import { ConfigError } from "../../../src/stack/config/problem.ts";

function problemsOf(config: Record<string, unknown>): string[] {
  try {
    parseConfig(config, () => ({ file: "test" }));
    return [];
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    return error.problems.map(({ path, message }) => `${path}: ${message}`);
  }
}

const withRule = (fields: object) => ({
  projects: { p: { role: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"], ...fields }] } },
});
const previews = (fields: object = {}) => ({ role: "previews", namespaces: ["pr-*"], ...fields });
const short = (project: string) => ({ lifetime: "short-lived", project });
const ALICE = { kind: "User", name: "alice" };
const RUNNER = { kind: "ServiceAccount", namespace: "pr-runners", name: "ci" };
const RANCHER = { context: "m", clusterId: "c-1", url: "https://rancher.example.com" };

test.each<[Record<string, unknown>, string]>([
  [
    { projects: { p: previews({ profile: "hardend" }) }, profiles: { hardened: {} } },
    'no profile "hardend". Did you mean',
  ],
  [
    { projects: { p: { role: "deploy", profile: "a" } }, profiles: { a: {} } },
    "projects.p.profile: This key has no effect",
  ],
  [{ projects: { p: { role: "review", explain: true } } }, "projects.p.explain: This key has no effect"],
  [
    { projects: { p: { role: { clusterRole: "view", external: true }, joins: ["a"] } } },
    "projects.p.joins: This key has no effect",
  ],
  [{ projects: { p: { role: { clusterRole: "../secrets" } } } }, "is not a ClusterRole's name"],
  [{ projects: { p: { role: { clusterRole: "nsjoin-previews-ci" } } } }, "is one of nsjoin's own ClusterRoles"],
  [
    { projects: { p: previews({ profile: "a" }) }, profiles: { a: {} }, namespaces: { "pr-1": short("p") } },
    'requires a profile of "pr-1". Write profile: a.',
  ],
  ...Object.entries({
    wbe: 'There is no project "wbe"',
    r: '"r" reads the whole cluster',
    p: '"a" does not match',
  }).map(([second, message]): [Record<string, unknown>, string] => [
    {
      projects: { web: { role: "deploy" }, r: { role: "review" }, p: previews() },
      namespaces: { a: { lifetime: "short-lived", project: ["web", second] } },
    },
    `namespaces.a.project[1]: ${message}`,
  ]),
  [withRule({ verbs: ["*"] }), 'projects.p.role[0].verbs[0]: "*" has a wildcard'],
  [withRule({ resources: ["*/scale"] }), 'projects.p.role[0].resources[0]: "*/scale" has a wildcard'],
  [withRule({ apiGroups: ["*"] }), 'projects.p.role[0].apiGroups[0]: "*" has a wildcard'],
  [withRule({ apiGroups: ["nsjoin"] }), "holds the guard's rights"],
  [withRule({ verbs: ["get", "escalate"] }), 'verbs[1]: "escalate" would let the project give itself rights'],
  [withRule({ verbs: ["bind"] }), '"bind" would let'],
  [withRule({ verbs: ["impersonate"] }), '"impersonate" would let'],
  [withRule({ resourceNames: [] }), "resourceNames: This list is empty"],
  [{ projects: { p: { role: "deploi" } } }, 'Did you mean "deploy"?'],
  [{ projects: { p: { role: "previews" } } }, "projects.p.namespaces: previews needs the patterns"],
  [{ projects: { p: previews({ namespaces: ["*"] }) } }, "start with a lower-case letter or digit"],
  [{ projects: { p: previews({ namespaces: ["k*"] }) } }, '"k*" overlaps the reserved kube-*'],
  [
    { projects: { p: previews({ namespaces: ["pr*"] }) }, namespaces: { prod: { lifetime: "long-lived" } } },
    "overlaps the long-lived prod",
  ],
  [{ projects: { p: previews({ joins: ["pr-db/x"] }) } }, "overlaps the long-lived pr-db"],
  [{ projects: { p: previews({ joins: ["a/b/c"] }) } }, "does not name a gate"],
  [{ projects: { p: previews({ joins: ["/b"] }) } }, "does not name a gate"],
  [
    {
      projects: { p: previews({ joins: ["a/db"] }) },
      namespaces: { a: { lifetime: "long-lived", gates: { default: {} } } },
    },
    '"a" has no gate "db"',
  ],
  [{ projects: { p: previews({ labels: ["pod-security.kubernetes.io/enforce"] }) } }, "no project may set it"],
  [{ projects: { p: previews({ labels: ["system-network-namespace"] }) } }, "no project may set it"],
  [{ projects: { p: previews({ annotations: ["openshift.io/node-selector"] }) } }, "no project may set it"],
  [{ projects: { p: previews({ subjects: [{ kind: "Group", name: "system:authenticated" }] }) } }, "stands for anyone"],
  [{ projects: { p: { role: "deploy", subjects: [{ kind: "ServiceAccount", name: "ci" }] } } }, "needs its namespace"],
  [{ projects: { p: { role: "review", joins: ["a"] } } }, "projects.p.joins: This key has no effect"],
  [
    { projects: { web: { role: "deploy" } }, namespaces: { a: short("wbe") } },
    'There is no project "wbe". Did you mean "web"?',
  ],
  [{ projects: { p: { role: "review" } }, namespaces: { a: short("p") } }, "has no namespaces"],
  [{ projects: { p: previews() }, namespaces: { a: short("p") } }, '"a" does not match the namespaces of "p"'],
  [
    { projects: { p: previews(), m: { role: "monitoring" } }, namespaces: { "pr-1": short("m") } },
    'matches the namespaces of the project "p"',
  ],
  [{ namespaces: { "nsjoin-project-x": { lifetime: "long-lived" } } }, "hold projects' ServiceAccounts"],
  [
    { rancher: RANCHER, namespaces: { a: { ...short("p"), annotations: { "field.cattle.io/creatorId": "u" } } } },
    "nsjoin decides this",
  ],
  [{ rancher: { ...RANCHER, url: "https://me:secret@rancher.example.com" } }, "rancher.url: Write Rancher's address"],
  [
    { rancher: RANCHER, projects: { p: previews(), web: { role: "deploy" } }, namespaces: { "pr-1": short("web") } },
    'namespaces.pr-1.project: "p" controls "pr-1", and Rancher would give it the Secrets and network of "web"',
  ],
  [
    { projects: { p: previews(), web: { role: "deploy", subjects: [RUNNER] } } },
    'projects.web.subjects[0]: The project "p" can run pods in "pr-runners"',
  ],
  [
    { projects: { p: previews() }, guard: { admins: [ALICE, RUNNER] } },
    'guard.admins[1]: The project "p" can run pods',
  ],
  [
    { projects: { p: previews() }, guard: { exempt: ["system:serviceaccounts:pr-runners"] } },
    'guard.exempt[0]: The project "p" can run pods',
  ],
  [{ guard: { admins: ["a\nb"] } }, "guard.admins[0]: "],
  [{ guard: { exempt: ["system:authenticated"] } }, "stands for anyone"],
])("%j is refused: %s", (config, problem) => {
  expect(problemsOf(config)).toEqual([expect.stringContaining(problem)]);
});

test("a ServiceAccount outside the patterns of previews may hold any role, and one inside may hold that of previews", () => {
  const outside = { ...RUNNER, namespace: "runners" };
  const projects = { p: previews({ subjects: [RUNNER] }), web: { role: "deploy", subjects: [outside] } };
  expect(problemsOf({ projects, guard: { admins: [outside] }, namespaces: { "pr-1": short("web") } })).toEqual([]);
});

test("faults of shape and faults between projects are reported together", () => {
  const projects = {
    a: previews({ subjects: [ALICE], lables: [] }),
    b: previews({ namespaces: ["p*-db"], subjects: [ALICE] }),
  };
  expect(problemsOf({ projects })).toEqual([
    expect.stringContaining('projects.a.lables: Unknown key "lables". Did you mean "labels"?'),
    'projects.a.namespaces[0]: "pr-*" overlaps "p*-db" of the project "b".',
    expect.stringContaining('projects.a.subjects[0]: It also holds the previews project "b"'),
    'projects.b.namespaces[0]: "p*-db" overlaps "pr-*" of the project "a".',
    expect.stringContaining('projects.b.subjects[0]: It also holds the previews project "a"'),
  ]);
});
