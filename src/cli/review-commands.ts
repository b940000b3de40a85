import { type Command, Option } from "commander";
import { command, repeated } from "./command.ts";
import { withSource } from "./source-options.ts";

function format(...choices: string[]): Option {
  return new Option("--format <format>", "how to print the result")
    .choices(choices)
    .default(choices[0])
    .conflicts("json");
}

const diff = command("diff", "show what a change to a stack opens, closes and deletes")
  .requiredOption("-s, --stack <name>", "the stack, as its files are now; repeatable", repeated)
  .addOption(new Option("--base <ref>", "compare with this git commit, offline").conflicts(["cluster", "context"]))
  .option("--cluster", "compare with the live cluster")
  .option("--context <name>", "the kubeconfig context for --cluster (default: the stack's)")
  .addOption(format("text", "markdown"))
  .option("--exit-code", "exit with 1 if anything changes")
  .action(async (options) => (await import("./diff.ts")).diff(options));

const graph = withSource(command("graph", "draw the namespaces, their gates and their joins"))
  .addOption(format("mermaid", "dot", "svg"))
  .option("--around <glob>", "only these namespaces, with their targets and joiners; repeatable", repeated)
  .option("--no-fold", "draw each namespace, even where many are alike")
  .action(async (options) => (await import("./graph.ts")).graph(options));

export const reviewCommands: Command[] = [diff, graph];
