// Generated from src/stack/config/schema.ts by npm run generate. Do not edit.
import type { LabelSelector, PolicySpec } from "../../kube/objects.ts";
import type { Subject } from "../../kube/rbac.ts";
import type { Direction, Strategy } from "../../stack/model/stack.ts";

/** The labels that pick some pods. It must not be empty: leave the argument out to mean every pod. */
export type Pods = Readonly<Record<string, string>>;

/** Those labels, or a whole selector. */
export type PodSelector = Pods | LabelSelector;

/** `80`, `"8000-8010"`, `"53/UDP"` or the name of a container's port. */
export type Port = number | string;

/** Amounts by resource, such as `{ cpu: "500m", pods: 50 }`. */
export type Quantities = Readonly<Record<string, string | number>>;

export interface ClusterSettings {
  /** The kind of cluster. Default: kubernetes. */
  readonly platform?: "kubernetes" | "openshift";
  /** With platform: openshift, lets the router, monitoring and the host network reach every namespace. Default: true. */
  readonly platformPeers?: boolean;
  /** What a namespace or join gets when it does not say. */
  readonly defaults?: DefaultsArgs;
  /** compact applies many namespaces as few Pulumi resources, which is far quicker. Default: separate. */
  readonly resources?: "separate" | "compact";
  /** Named sets of namespace keys, which namespaces share. */
  readonly profiles?: Readonly<Record<string, ProfileArgs>>;
  /** DNS servers that restricted egress reaches, beside the platform's DNS pods. */
  readonly dns?: {
    /** Addresses of DNS servers, opened on port 53 only. */
    readonly cidrs: readonly string[];
  };
  /** Where egress.apiServer leads. Default: what the cluster says at each up. */
  readonly apiServer?: {
    /** The addresses behind the Service default/kubernetes. */
    readonly cidrs: readonly string[];
    /** Their ports, such as 443 or 6443. */
    readonly ports: readonly Port[];
  };
  /** Controllers, scrapers and agents that may reach every namespace, or those that admit them. */
  readonly systemPeers?: readonly SystemPeerArgs[];
  /** What must never, or always, be reachable. */
  readonly expect?: readonly ExpectationArgs[];
  /** Findings to let pass for a time, each with its reason. */
  readonly waivers?: readonly {
    /** The rule to waive, or a pattern of rules. */
    readonly rule: string;
    /** A pattern of the namespaces in which it is waived. */
    readonly namespace: string;
    /** A pattern of the policies for which it is waived. Default: every one. */
    readonly name?: string;
    /** Why the rule cannot be kept. */
    readonly reason: string;
    /** The waiver's last day, or the time at which it lapses. */
    readonly expires: string;
  }[];
  /** The Ansible Tower that makes joins of strategy tower. */
  readonly tower?: {
    /** The address of Tower, AWX or Ansible Automation Platform. */
    readonly url: string;
    /** /api/controller/v2/ from Automation Platform 2.5 on. Default: /api/v2/. */
    readonly apiPath?: string;
    /** Needed where several organizations have a template of the same name. */
    readonly organization?: string;
    /** The job template that puts allow-from-\<from> into a namespace. */
    readonly joinTemplate: string;
    /** The job template that removes it. Default: nsjoin deletes it itself. */
    readonly leaveTemplate?: string;
    /** The jobs' variables. Default: { target_namespace: "{{into}}", source_namespace: "{{from}}" }. */
    readonly variables?: Readonly<Record<string, string>>;
    /** How long a job may wait and run before it is cancelled. Default: 10m. */
    readonly timeout?: string;
  };
  /** true has the API server decide who may join, for the whole cluster. false accepts a cluster with no guard. Default: gates and global namespaces need another stack's guard. */
  readonly guard?: boolean | GuardArgs;
  /** The CronJob that ends lapsed joins and grants. Default: it comes with the guard. */
  readonly sweep?:
    | boolean
    | {
        /** How often the sweep runs. Default: 5m. */
        readonly every?: string;
        /** An image with Node.js, such as a copy in your own registry. Default: the stock Node image. */
        readonly image?: string;
      };
  /** Has the next up leave the cluster's access as it is, and own nothing. Default: false. */
  readonly eject?: boolean;
  /** Roles for pipelines and who holds them, by name. */
  readonly projects?: Readonly<Record<string, ProjectArgs>>;
  /** The Rancher in which the projects are made too. */
  readonly rancher?: {
    /** The kubeconfig context of Rancher's management cluster. */
    readonly context: string;
    /** Rancher's id of this stack's cluster, such as c-m-abcde. */
    readonly clusterId: string;
    /** Rancher's address. */
    readonly url: string;
  };
  /** The stack's cluster, as enforcement selects it. */
  readonly cluster?: {
    /** What the cluster is called in reports. */
    readonly name: string;
    /** What placement and enforceOn select by. Default: none. */
    readonly labels?: Readonly<Record<string, string>>;
  };
  /** Where the rules warn, and where they refuse. Default: they refuse. */
  readonly enforcement?: {
    /** Whether the rules warn or refuse. */
    readonly mode: "inform" | "enforce";
    /** The clusters on which the rules apply. Default: all. */
    readonly placement?: LabelSelector;
    /** Those of the placed clusters that enforce, whatever the mode. */
    readonly enforceOn?: LabelSelector;
  };
  /** Gates, as target/gate, that may close although other stacks have joined them. */
  readonly closeGates?: readonly string[];
  /** How long the deletion of one namespace may take. Default: 10m. */
  readonly teardownTimeout?: string;
}

export interface NamespaceSettings {
  /** Whether the namespace outlives the namespaces that join it. */
  readonly lifetime?: "long-lived" | "short-lived";
  /** Whom to ask about the namespace. Refusals and reviews show it. */
  readonly contact?: string;
  /** Lets this long-lived namespace reach every other. Default: false. */
  readonly global?: boolean;
  /** The opt-in system peers that may reach this namespace. */
  readonly admit?: readonly (string | AdmissionArgs)[];
  /** Ways in from address blocks or from anyone, by name. */
  readonly expose?: Readonly<Record<string, ExposureArgs>>;
  /** closed leaves out allow-from-same-namespace, so that only policies connect its pods. Default: open. */
  readonly inside?: "open" | "closed";
  /** restricted lets pods out only to their namespace, DNS, global namespaces and joins. A map adds to that. Default: open. */
  readonly egress?: "open" | "restricted" | EgressArgs;
  /** The hard limits of a ResourceQuota, such as pods: 50. */
  readonly quota?: Quantities;
  /** A LimitRange for each container. */
  readonly limits?: LimitsArgs;
  /** Raw NetworkPolicy specs, by name. */
  readonly policies?: Readonly<Record<string, PolicySpec>>;
  /** When `nsjoin expired` starts to list the namespace. */
  readonly expires?: string;
  /** The same, counted from the namespace's creation: 72h, 7d. */
  readonly ttl?: string;
  /** What leaving the stack does. Default: retain if long-lived or adopted, and otherwise delete. */
  readonly reclaim?: "retain" | "delete";
  /** Takes an existing namespace: true if it never had an owner, or from its last owner. Default: false. */
  readonly adopt?:
    | boolean
    | {
        /** The last owner, as project/stack. */
        readonly from: string;
      };
  /** false gives an adopted namespace no policies yet. Default: true. */
  readonly isolate?: boolean;
  /** With isolate: false, lets a namespace that has its policies lose them again. Default: false. */
  readonly reopen?: boolean;
  /** The project, or projects, whose subjects get their role here. The namespace belongs to the first. */
  readonly project?: string | readonly string[];
  /** The project/stack that may take the namespace, gates and joins intact. */
  readonly handTo?: string;
  /** Inherited keys or entries to leave out, such as quota, labels.team or joins.payments/postgres. */
  readonly drop?: readonly string[];
}

export interface ProfileArgs extends NamespaceSettings {
  /** Labels of the Namespace. */
  readonly labels?: Readonly<Record<string, string>>;
  /** Annotations of the Namespace. */
  readonly annotations?: Readonly<Record<string, string>>;
  /** What other namespaces may join, by name. */
  readonly gates?: Readonly<Record<string, GateSettings>>;
  /** The gates that this namespace joins, as target/gate. A name alone joins that target's default gate. */
  readonly joins?: readonly (
    | string
    | (JoinSettings & {
        /** The target, or target/gate: a namespace of this stack, or one listed under external. */
        readonly to: string;
      })
  )[];
}

export interface GateSettings {
  /** What the gate leads to, for those who might join it. */
  readonly description?: string;
  /** The pods that joiners may reach. Default: every pod. */
  readonly pods?: PodSelector;
  /** Ports that joiners may reach: 80, 8000-8010, 53/UDP, or a container port's name. Default: every port. */
  readonly ports?: readonly Port[];
  /** The pods of a joiner that the gate admits. Default: every pod. */
  readonly from?: PodSelector;
  /** Patterns, with * and ?, of the namespaces that may join. Default: any namespace. */
  readonly allow?: readonly string[];
  /** Names and patterns of namespaces that may not join. A name also shuts out one that has joined. */
  readonly deny?: readonly string[];
  /** Under restricted egress, lets the gate's pods out to its inbound joiners. Default: false. */
  readonly reachJoiners?: boolean;
}

export interface JoinSettings {
  /** The target's gate, if to does not name it. Default: default. */
  readonly gate?: string;
  /** outbound is joiner to target, inbound is target to joiner. Default: outbound. */
  readonly direction?: Direction;
  /** The joiner's pods that the target may reach and, under restricted egress, that may go out. Default: every pod. */
  readonly pods?: PodSelector;
  /** The joiner's ports that the target may reach. On an outbound join, the ports that its pods may go out to. Default: every port. */
  readonly ports?: readonly Port[];
  /** Under restricted egress, the target's pods that the joiner may go out to. Default: every pod. */
  readonly targetPods?: PodSelector;
  /** native, or tower to have Ansible Tower write the old pair of policies. Default: native. */
  readonly strategy?: Strategy;
  /** When the join lapses. It ends at the first up or sweep after that. */
  readonly expires?: string;
  /** Why the join exists, for reviewers and auditors. */
  readonly reason?: string;
}

export interface AdmissionArgs {
  /** The name of an opt-in system peer. */
  readonly peer: string;
  /** The pods that the peer may reach. Default: every pod. */
  readonly pods?: PodSelector;
  /** Ports that the peer may reach. Default: the peer's ports. */
  readonly ports?: readonly Port[];
}

export interface ExposureArgs {
  /** The pods to expose. Default: every pod. */
  readonly pods?: PodSelector;
  /** Ports to expose. */
  readonly ports: readonly Port[];
  /** Address blocks to admit. */
  readonly cidrs?: readonly string[];
  /** Smaller blocks inside cidrs to leave out. */
  readonly except?: readonly string[];
  /** In place of cidrs, admits every source: any pod and any address. */
  readonly anyone?: boolean;
}

export interface EgressArgs {
  /** Address blocks that every pod may reach on every port. */
  readonly cidrs?: readonly string[];
  /** Address blocks that some pods may reach on some ports. */
  readonly to?: readonly {
    /** Address blocks that the pods may reach. */
    readonly cidrs: readonly string[];
    /** Smaller blocks inside cidrs to leave out. */
    readonly except?: readonly string[];
    /** Ports that the pods may reach there. Default: every port. */
    readonly ports?: readonly Port[];
    /** The namespace's own pods that may go there. Default: every pod. */
    readonly pods?: PodSelector;
  }[];
  /** Lets every pod reach the Kubernetes API server. Default: false. */
  readonly apiServer?: boolean;
}

export interface LimitsArgs {
  /** The requests of a container that states none. */
  readonly defaultRequest?: Quantities;
  /** The limits of a container that states none. */
  readonly default?: Quantities;
  /** The least that a container may request. */
  readonly min?: Quantities;
  /** The highest limits that a container may have. */
  readonly max?: Quantities;
  /** How many times its request a container's limit may be. */
  readonly maxLimitRequestRatio?: Quantities;
}

export interface DefaultsArgs {
  /** Of a join that names none. Default: outbound. */
  readonly direction?: Direction;
  /** Of a join that names none. Default: native. */
  readonly strategy?: Strategy;
  /** Of a namespace that names none. Default: open. */
  readonly egress?: "open" | "restricted" | EgressArgs;
}

export interface SystemPeerArgs {
  /** The namespace to admit. */
  readonly namespace: string;
  /** The name by which admit asks for the peer. Default: its namespace. */
  readonly name?: string;
  /** Lets the peer reach only the namespaces that admit it. Default: false. */
  readonly optIn?: boolean;
  /** Its pods to admit. Default: every pod. */
  readonly pods?: PodSelector;
  /** Ports that those pods may reach. Default: every port. */
  readonly ports?: readonly Port[];
}

export interface ExpectationArgs {
  /** A pattern of the namespaces that connect. */
  readonly from: string;
  /** A pattern of the namespaces that they connect to. */
  readonly to: string;
  /** Whether no such pair may connect, or every pair must. */
  readonly reach: "never" | "always";
  /** The ports in question. Default: any port. */
  readonly ports?: readonly Port[];
}

export interface GuardArgs {
  /** Who may set trusted labels, lifetimes and owners, beside those who may delete the guard. */
  readonly admins?: readonly (string | Subject)[];
  /** Controllers that the guard never judges, beside OpenShift's and Rancher's. */
  readonly exempt?: readonly (string | Subject)[];
}

export interface ProjectArgs {
  /** A preset, a list of RBAC rules or a ClusterRole. external stands for a project of another stack. */
  readonly role:
    | "monitoring"
    | "deploy"
    | "previews"
    | "review"
    | "external"
    | readonly {
        /** API groups. "" is the core group. */
        readonly apiGroups: readonly string[];
        /** Resources, such as pods/log. */
        readonly resources: readonly string[];
        /** Verbs, such as get. */
        readonly verbs: readonly string[];
        /** The only objects that the rule covers. Default: every one. */
        readonly resourceNames?: readonly string[];
      }[]
    | {
        /** A ClusterRole that exists, such as view. */
        readonly clusterRole: string;
        /** Says that another stack declares the project. Default: false. */
        readonly external?: boolean;
      };
  /** Who holds the role. Default: one ServiceAccount or, with rancher, one Rancher user. */
  readonly subjects?: readonly Subject[];
  /** Patterns, with * and ?, of the project's namespaces. */
  readonly namespaces?: readonly string[];
  /** The gates that it may join, as target/gate. A name alone is that target's default gate. */
  readonly joins?: readonly string[];
  /** Refuses a join of its namespaces that joins does not list. Default: false, which warns. */
  readonly enforceJoins?: boolean;
  /** Lets it read every namespace and network policy, as nsjoin explain does. Default: false. */
  readonly explain?: boolean;
  /** The profile whose labels, quota, limits and egress previews must have. */
  readonly profile?: string;
  /** Label keys that previews may set, beside nsjoin's own. */
  readonly labels?: readonly string[];
  /** Annotation keys that previews may set, beside nsjoin's own. */
  readonly annotations?: readonly string[];
}
