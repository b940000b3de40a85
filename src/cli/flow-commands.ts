import { type Command, Option } from "commander";
import { command, repeated } from "./command.ts";
import { excludeOption, filesOption } from "./source-options.ts";

export function flowsOption(purpose: string): Option {
  const description = `${purpose}: a file, a folder, a .gz file, or - for standard input; repeatable`;
  return new Option("--flows <path>", description).argParser(repeated);
}

function withFlows(name: string, description: string): Command {
  return command(name, description)
    .addOption(flowsOption("flow logs of Hubble, Network Observability, Calico or conntrack").makeOptionMandatory())
    .addOption(filesOption())
    .addOption(excludeOption())
    .option("--cluster", "read the live cluster, for the pods and Services behind the addresses")
    .option("--context <name>", "the kubeconfig context for --cluster (default: the stack's, or else the current one)");
}

export const flowCommands: Command[] = [
  withFlows("flows", "list the connections that flow logs show, with counts and times").action(async (options) =>
    (await import("./flows.ts")).flows(options),
  ),

  withFlows("learn", "propose the gates, joins, peers, expose and egress that recorded traffic needs")
    .requiredOption("-s, --stack <name>", "the stack to add to")
    .option("--write", "add the proposal to the stack's files")
    .action(async (options) => (await import("./learn.ts")).learnFromFlows(options)),
];
