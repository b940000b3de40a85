import { join } from "node:path";
import { ROOT } from "../../../dev/sandbox.ts";
import type { TestStack } from "./stack.ts";
import type { World } from "./world.ts";

/** A stack of a project that runs one of test/e2e/programs in place of nsjoin's own program. */
export async function stackOfProgram(world: World, program: string, name = program): Promise<TestStack> {
  const sandbox = world.newProject(name);
  const project = {
    name,
    runtime: { name: "nodejs", options: { typescript: false } },
    main: "index.js",
    stackConfigDir: "stacks",
    plugins: { providers: [{ name: "nsjoin", path: "bin" }] },
  };
  world.write("Pulumi.yaml", JSON.stringify(project), sandbox);
  world.write("index.js", `import ${JSON.stringify(join(ROOT, "test/e2e/programs", `${program}.ts`))};`, sandbox);
  return (await world.stack("dev", sandbox)).write({});
}
