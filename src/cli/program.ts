// The commands and their options. Each command's work is in the file of its name.
import { createRequire } from "node:module";
import { Command, Option } from "commander";

/** Starts a command. Its action imports what it needs, so that no command pays for another's libraries. */
function command(name: string, description: string): Command {
  return new Command(name)
    .description(description)
    .option("--json", "print the result as JSON")
    .option("-C, --cwd <dir>", "the folder of the Pulumi project", ".");
}

/** Collects the values of an option that may be given more than once. */
function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

function stacksOption(): Option {
  return new Option("-s, --stack <name>", "a stack, read from its file (repeatable)").argParser(repeated);
}

function filesOption(): Option {
  const description = "read manifests or dumps: a file, a folder, or - for standard input; repeatable";
  return new Option("-f, --files <path>", description).argParser(repeated);
}

function excludeOption(): Option {
  const description = "leave the files and folders that match out of --files; repeatable";
  return new Option("--exclude <glob>", description).argParser(repeated);
}

function flowsOption(purpose: string): Option {
  const description = `${purpose}: a file, a folder, a .gz file, or - for standard input; repeatable`;
  return new Option("--flows <path>", description).argParser(repeated);
}

function format(...choices: string[]): Option {
  return new Option("--format <format>", "how to print the result")
    .choices(choices)
    .default(choices[0])
    .conflicts("json");
}

function withSource(command: Command): Command {
  return command
    .option("-s, --stack <name>", "read a stack's file, offline; repeatable; laid over --files or --cluster", repeated)
    .addOption(filesOption())
    .addOption(excludeOption())
    .option("--cluster", "read the live cluster")
    .option(
      "--context <name>",
      "the kubeconfig context for --cluster (default: the stack's, or else the current one), or one of the clusters that --files describes",
    );
}

function withFlows(name: string, description: string): Command {
  return command(name, description)
    .addOption(flowsOption("flow logs of Hubble, Network Observability, Calico or conntrack").makeOptionMandatory())
    .addOption(filesOption())
    .addOption(excludeOption())
    .option("--cluster", "read the live cluster, for the pods and Services behind the addresses")
    .option("--context <name>", "the kubeconfig context for --cluster (default: the stack's, or else the current one)");
}

function inOneCluster(command: Command): Command {
  return command
    .argument("<joiner>", "the namespace that joins")
    .option("-s, --stack <name>", "a stack, for its kubeconfig context")
    .option("--context <name>", "the kubeconfig context (default: the stack's, or else the current one)");
}

const init = command("init", "write a minimal Pulumi project that uses the installed package")
  .option("--context <name>", "the kubeconfig context of the first stack (default: the current one)")
  .option("-s, --stack <name>", "the first stack, or the one to which --previews adds", "dev")
  .option("--name <name>", "the Pulumi project; two that share a cluster need different names", "nsjoin")
  .option("--previews", "add a profile, a login and a stack template for pull requests, to a new or existing project")
  .action(async (options) => (await import("./init.ts")).init(options));

const check = command("check", "validate the config, rules and expectations of a stack, or of every stack, offline")
  .addOption(stacksOption())
  .action(async (options) => (await import("./check.ts")).check(options));

const diff = command("diff", "show what a change to a stack opens, closes and deletes")
  .option("-s, --stack <name>", "the stack, as its files are now; repeat it for one result of several", repeated)
  .addOption(
    new Option(
      "--preview <file>",
      "the output of pulumi preview --json --show-sames, for a program that uses the components",
    ).conflicts(["stack", "base"]),
  )
  .addOption(new Option("--base <ref>", "compare with this git commit, offline").conflicts(["cluster", "context"]))
  .option("--cluster", "compare with the live cluster")
  .addOption(
    new Option("--against <stack>", "compare with another stack, such as that of another environment").conflicts([
      "base",
      "cluster",
      "context",
      "preview",
      "flows",
      "files",
    ]),
  )
  .option("--context <name>", "the kubeconfig context for --cluster (default: the stack's)")
  .addOption(
    flowsOption("list the recorded connections that the change would cut (STACK=PATH for one of several environments)"),
  )
  .addOption(filesOption().conflicts("cluster"))
  .addOption(format("text", "markdown"))
  .option("--no-fold", "give each namespace its own row, even where many are alike, and list routine settings")
  .option("--exit-code", "exit with 1 if anything differs or, with --flows, only if a recorded connection may be cut")
  .action(async (options) => (await import("./diff.ts")).diff(options));

const render = command("render", "print a stack's manifests as YAML")
  .addOption(stacksOption())
  .option("--unowned", "print short-lived namespaces that no stack owns, for another tool to apply")
  .option("--name <name>", "with --unowned, print this one group, as the cluster or else --stack defines it")
  .option("--project <name>", "the group's previews project (default with --stack: the one that matches its name)")
  .option(
    "--join <target/gate:direction>",
    "a join of the group; the defaults are default and outbound; repeatable",
    repeated,
  )
  .option("--ttl <duration>", "how long after its creation the sweep deletes the group (default: never)")
  .addOption(
    new Option("--context <name>", "the cluster that defines the group (default: the current one)").conflicts("stack"),
  )
  .addOption(
    new Option("--project-template", "print OpenShift's project request template for the stack's cluster").conflicts(
      "unowned",
    ),
  )
  .action(async (options) => (await import("./render.ts")).render(options));

const audit = withSource(command("audit", "find stale policies, holes and drift"))
  .addOption(new Option("--format <name>", "how to print the findings").choices(["text", "json", "sarif"]))
  .option("-n, --namespace <glob>", "report only on these namespaces; repeatable", repeated)
  .option("--rule <name>", "report only this rule; repeatable", repeated)
  .option("--all", "list every finding, not just the first few of each rule")
  .option("--long-lived <glob>", "take other namespaces without a lifetime for short-lived; repeatable", repeated)
  .addOption(flowsOption("report the access that no recorded traffic used"))
  .action(async (options) => (await import("./audit.ts")).audit(options));

const report = withSource(
  new Command("report")
    .description("write one HTML file that shows who can reach whom, and why")
    .requiredOption("-o, --out <file>", "the file to write")
    .option("-C, --cwd <dir>", "the folder of the Pulumi project", "."),
)
  .addOption(flowsOption("show which access recorded traffic used"))
  .action(async (options) => (await import("./report.ts")).report(options));

const explain = withSource(command("explain", "say why traffic passes or not, and what would allow it"))
  .argument("<from>", "a namespace, NAMESPACE/WORKLOAD, an IP address, or api-server")
  .argument("<to>", "any of those, or a Service as NAME.NAMESPACE.svc")
  .option("-p, --port <port>", "only this port, such as 80, 8000-8010 or 53/UDP; repeatable", repeated)
  .option("-w, --workloads", "judge workloads, as names with a slash do")
  .action(async (from, to, options) => (await import("./explain.ts")).explainCommand(from, to, options));

const reach = withSource(command("reach", "list who can reach whom"))
  .option("-w, --workloads", "judge the pods and pod templates that exist, not any pod that a namespace could hold")
  .option("--from <glob>", "only from these namespaces, or NAMESPACE/WORKLOAD; repeatable", repeated)
  .option("--to <glob>", "only to these; repeatable", repeated)
  .action(async (options) => (await import("./reach.ts")).reach(options));

const graph = withSource(command("graph", "draw the namespaces, their gates and their joins"))
  .addOption(format("mermaid", "dot", "svg"))
  .option("--around <glob>", "only these namespaces, with their targets and joiners; repeatable", repeated)
  .option("--no-fold", "draw each namespace, even where many are alike")
  .action(async (options) => (await import("./graph.ts")).graph(options));

const verify = command("verify", "send real packets between probe pods, and say what the cluster enforces")
  .option("-s, --stack <name>", "also try this stack's expect entries, from their real namespaces")
  .option("--context <name>", "the kubeconfig context (default: the stack's, or else the current one)")
  .option("--timeout <duration>", "how long the run may take, with its clean-up", "2m")
  .option("--image <name>", "a Node image for the probe pods (default: the sweep's)")
  .action(async (options) => (await import("./verify.ts")).verify(options));

const history = command(
  "history",
  "list who could reach a namespace, and the commits that opened or closed that access",
)
  .requiredOption("-s, --stack <name>", "a stack, as git has it; repeatable", repeated)
  .requiredOption("--to <namespace>", "the namespace that is reached, or a pattern of namespaces")
  .requiredOption("--since <date>", "the start of the period: a date, a time, or a duration such as 30d")
  .option("--until <date>", "the end of the period (default: now)")
  .action(async (options) => (await import("./history.ts")).history(options));

const importStack = command("import", "turn a cluster's namespaces and policies into stack config")
  .addOption(filesOption())
  .addOption(excludeOption())
  .option("--cluster", "read the live cluster")
  .option("--context <name>", "the kubeconfig context to read and to write in the config (default: the current one)")
  .option("--into <stack>", "write this stack's files; without it, the config goes to standard output")
  .option("-s, --stack <name>", "leave out the namespaces that this stack declares; repeatable", repeated)
  .option("--long-lived <glob>", "these namespaces are long-lived, and the others short-lived; repeatable", repeated)
  .option("--unowned <glob>", "convert the joins of a service's namespaces, and own none of them; repeatable", repeated)
  .option("--force", "replace the nsjoin keys and imported files that the stack already has")
  .option("--all", "list every note, not just the first few of each kind")
  .action(async (options) => (await import("./import.ts")).importStack(options));

const prune = command("prune", "delete stale policies, and old policies that a stack covers")
  .addOption(new Option("-s, --stack <name>", "work on this stack's cluster").conflicts("context"))
  .option("--cluster", "work on the kubeconfig's cluster")
  .option("--context <name>", "the kubeconfig context for --cluster (default: the current one)")
  .option("-y, --yes", "delete; without it, only the plan is printed")
  .option("-n, --namespace <glob>", "only policies in these namespaces; repeatable", repeated)
  .option("--older-than <duration>", "only policies made at least this long ago, such as 12h or 30d")
  .option("--backup <file>", "a new file for what is deleted (default: nsjoin-prune-TIME.json in the current folder)")
  .option("--all", "list every policy, not just counts and the first few")
  .action(async (options) => (await import("./prune.ts")).prune(options));

const flows = withFlows("flows", "list the connections that flow logs show, with counts and times").action(
  async (options) => (await import("./flows.ts")).flows(options),
);

const learn = withFlows("learn", "propose the gates, joins, peers, expose and egress that recorded traffic needs")
  .requiredOption("-s, --stack <name>", "the stack to add to")
  .option("--write", "add the proposal to the stack's files")
  .action(async (options) => (await import("./learn.ts")).learnFromFlows(options));

const grant = inOneCluster(command("grant", "let a namespace join a gate now, for a limited time"))
  .argument("<target/gate>", "the gate; a target alone means its default gate")
  .requiredOption("--for <duration>", "how long the grant lasts, such as 2h; at most 30d")
  .requiredOption("--reason <text>", "why, for the record on the joiner")
  .option("--skip-expectations", "grant without reading the stack files, and so without checking their never entries")
  .action(async (joiner, gate, options) => (await import("./grant.ts")).grant(joiner, gate, options));

const revoke = inOneCluster(command("revoke", "end a namespace's joins now, and keep them ended until that is lifted"))
  .argument("[target/gate]", "the join to end (default: every join)")
  .option("--reason <text>", "why, for the record on the joiner; required unless --lift is given")
  .option("--for <duration>", "let the revocation run out by itself after this long")
  .addOption(new Option("--lift", "remove the revocation, so that the next up restores the joins").conflicts("for"))
  .action(async (joiner, gate, options) => (await import("./grant.ts")).revoke(joiner, gate, options));

const prefix = () => new Option("--prefix <text>", "what the names of preview stacks start with").default("pr-");
const org = () =>
  new Option("--org <name>", "the Pulumi organization of the preview stacks (default: the backend's default)");
const jobs = () => import("./pipeline/jobs.ts");

const PIPELINE_JOBS = [
  command("preview", "run pulumi preview on a stack, with the policy pack")
    .requiredOption("-s, --stack <name>", "the stack, which may be organization/project/stack")
    .action(async (options) => (await jobs()).preview(options)),

  command("up", "run pulumi up on a stack that exists, with the policy pack")
    .requiredOption("-s, --stack <name>", "the stack, which may be organization/project/stack")
    .action(async (options) => (await jobs()).up(options)),

  command("open", "create or update a pull request's stack from a template, and print the stack's name")
    .argument("<branch-or-number>", "the pull request's number, or its branch")
    .addOption(prefix())
    .addOption(org())
    .option("--template <file>", "as for new-stack (default: preview.template.yaml beside the stack files)")
    .option("--secrets-provider <provider>", "Pulumi's secrets provider, if the stack is new", "default")
    .action(async (source, options) => (await jobs()).open(source, options)),

  command("close", "destroy a pull request's stack, if it has one, and remove it from the backend")
    .argument("<branch-or-number>", "what open was given")
    .addOption(prefix())
    .addOption(org())
    .action(async (source, options) => (await jobs()).close(source, options)),

  command(
    "sweep",
    "end lapsed joins and grants, delete expired previews that no stack owns, and remove the preview stacks named on standard input",
  )
    .addOption(prefix())
    .addOption(org())
    .option("--context <name>", "the kubeconfig context (default: the current one)")
    .option("--only-previews", "end only the joins of namespaces that start with the prefix, as a previews login must")
    .action(async (options) => (await import("./pipeline/sweep-job.ts")).sweepJob(options)),
];

const pipeline = new Command("pipeline").description("run Pulumi for one job of a CI pipeline");
for (const job of PIPELINE_JOBS) pipeline.addCommand(job.exitOverride());

const newStack = command("new-stack", "write a pull request's stack file from a template, and print the stack's name")
  .argument("<branch-or-number>", "the pull request's number, or its branch")
  .option(
    "--template <file>",
    "a stack file in which {{name}} and {{branch}} are filled in (default: preview.template.yaml beside the stack files)",
  )
  .option("--prefix <text>", "what the name starts with", "pr-")
  .action(async (source, options) => (await import("./new-stack.ts")).newStack(source, options));

const expired = command(
  "expired",
  "list the namespaces that are past their expires or ttl, and the stacks that can be destroyed",
)
  .requiredOption("--cluster", "read the kubeconfig's cluster")
  .option("--context <name>", "the kubeconfig context (default: the current one)")
  .option("--stacks", "print only the names of this project's stacks that can be destroyed, one on each line")
  .action(async (options) => (await import("./expired.ts")).expired(options));

const kubeconfig = command("kubeconfig", "print a kubeconfig with a short-lived token for a project's CI")
  .requiredOption("--project <name>", "the project")
  .option("--ttl <duration>", "how long the token lasts, from 10m to 24h", "1h")
  .option("-s, --stack <name>", "a stack that names the project, for its context and its rancher key")
  .addOption(new Option("--context <name>", "the kubeconfig context (default: the current one)").conflicts("stack"))
  .action(async (options) => (await import("./kubeconfig.ts")).kubeconfig(options));

const packConfig = command("pack-config", "print a stack's settings for pulumi's --policy-pack-config")
  .requiredOption("-s, --stack <name>", "the stack, read from its file")
  .action(async (options) => (await import("./pack-config.ts")).packConfig(options));

const fleet = command(
  "fleet",
  "show each stack's cluster, its mode and why, and what stands between it and enforcement",
)
  .option("-s, --stack <name>", "only this stack; repeatable (default: all of the project's)", repeated)
  .option("--live", "also read every stack's cluster, in parallel")
  .action(async (options) => (await import("./fleet.ts")).fleet(options));

/** In the order of --help, which starts with what every user needs. */
const GROUPS = {
  "Write and check a stack:": [init, check, diff, render],
  "See who can reach whom:": [audit, report, explain, reach, graph, verify, history],
  "Bring in an existing cluster:": [importStack, prune, flows, learn],
  "In an incident:": [grant, revoke],
  "Pipelines and previews:": [pipeline, newStack, expired, kubeconfig, packConfig],
  "Several clusters and hubs (optional):": [fleet],
};

// The package finds its own manifest by name, both in a clone and in dist/.
const { version } = createRequire(import.meta.url)("nsjoin/package.json");

export const program = new Command("nsjoin")
  .description(
    "Kubernetes namespaces, their network policies and the joins between them. `pulumi up` applies a stack, and only prune, grant, revoke, verify and the sweep write beside it.",
  )
  .version(version)
  .configureHelp({ subcommandTerm: (command) => command.name() })
  .addHelpText("after", "\nFor a first result, which needs no Pulumi and no config: nsjoin audit --cluster")
  .exitOverride();
for (const [heading, commands] of Object.entries(GROUPS)) {
  for (const command of commands) program.addCommand(command.helpGroup(heading).exitOverride());
}
program.commandsGroup("Help:").helpCommand("help [command]", "show a command's arguments and options");
