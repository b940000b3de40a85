import { Command, Option } from "commander";
import { command } from "./command.ts";

const prefix = () => new Option("--prefix <text>", "what the names of preview stacks start with").default("pr-");
const org = () =>
  new Option("--org <name>", "the Pulumi organization of the preview stacks (default: the backend's default)");
const jobs = () => import("./pipeline/jobs.ts");

const JOBS = [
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
    .action(async (options) => (await import("./pipeline/sweep.ts")).sweep(options)),
];

export const pipelineCommand = new Command("pipeline").description("run Pulumi for one job of a CI pipeline");
for (const job of JOBS) pipelineCommand.addCommand(job.exitOverride());
