import type { Command } from "commander";
import { command, repeated } from "./command.ts";
import { withSource } from "./source-options.ts";

const reach = withSource(command("reach", "list who can reach whom"))
  .option("-w, --workloads", "judge the pods and pod templates that exist, not any pod that a namespace could hold")
  .option("--from <glob>", "only from these namespaces, or NAMESPACE/WORKLOAD; repeatable", repeated)
  .option("--to <glob>", "only to these; repeatable", repeated)
  .action(async (options) => (await import("./reach.ts")).reach(options));

const explain = withSource(command("explain", "say why traffic passes or not, and what would allow it"))
  .argument("<from>", "a namespace, NAMESPACE/WORKLOAD, an IP address, or api-server")
  .argument("<to>", "any of those, or a Service as NAME.NAMESPACE.svc")
  .option("-p, --port <port>", "only this port, such as 80, 8000-8010 or 53/UDP; repeatable", repeated)
  .option("-w, --workloads", "judge workloads, as names with a slash do")
  .action(async (from, to, options) => (await import("./explain.ts")).explain(from, to, options));

export const accessCommands: Command[] = [reach, explain];
