import { noAllowFromInLongLived } from "../rules/no-allow-from.ts";
import { NAMESPACE_RULES, POLICY_RULES } from "../rules/pack-rules.ts";
import { stackRuleContext } from "../rules/stack-findings.ts";
import { projectOnDisk } from "../sources/project-on-disk.ts";
import { loadStackSettings } from "../stack/config/load.ts";
import { decideMode } from "../stack/model/mode.ts";
import { nameFilter } from "../stack/model/name-filter.ts";
import { type CommonOptions, print } from "./command.ts";

/** To enforce, each policy keeps its own level: some only ever advise. */
const LEVELS = { enforce: {}, inform: { enforcementLevel: "advisory" }, off: { enforcementLevel: "disabled" } };

export function packConfig(options: CommonOptions & { stack: string }): void {
  const { stack } = loadStackSettings(projectOnDisk(options.cwd), options.stack);
  const own = stack.namespaces.filter(({ lifetime }) => lifetime === "long-lived").map(({ name }) => name);
  const longLived = [...own, ...stack.external];
  const { systemPeers, expect, hasTower } = stackRuleContext(stack);
  const cluster = { systemPeers, longLived, ...(expect?.length && { expect }), ...(hasTower && { hasTower }) };
  // Pulumi shows each policy only its own part of the file, so each gets the waivers that can apply to it.
  const entries = [...POLICY_RULES, ...NAMESPACE_RULES].map((rule) => {
    const waivers = stack.waivers.filter((waiver) => nameFilter([waiver.rule])(rule.name));
    return [rule.name, { ...LEVELS[decideMode(stack).mode], ...(rule === noAllowFromInLongLived && cluster), waivers }];
  });
  const config = Object.fromEntries(entries);
  print(options, config, () => JSON.stringify(config, null, 2));
}
