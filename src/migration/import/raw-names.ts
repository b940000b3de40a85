import { policyName } from "../../stack/config/values.ts";
import { DEFAULT_POLICY_NAMES } from "../../stack/model/names.ts";
import { FEWEST_USERS } from "./profiles.ts";

/**
 * One name for each spec that enough namespaces have for a profile to hold it. Takes the specs as text, each with the
 * name that it would get alone. Templates often put the namespace in a name, as in `allow-dns-shop`.
 */
export function sharedNames(policies: readonly { spec: string; name: string }[]): Map<string, string> {
  const shared = [...Map.groupBy(policies, ({ spec }) => spec)].filter(([, same]) => same.length >= FEWEST_USERS);
  return new Map(shared.map(([spec, same]) => [spec, nameForAll(same.map(({ name }) => name))]));
}

/** The commonest name or, if no two are the same, the words that all of them have. */
function nameForAll(names: readonly string[]): string {
  const [commonest = []] = [...Map.groupBy(names, (name) => name).values()].sort((a, b) => b.length - a.length);
  const [first = ""] = commonest;
  const words = first.split("-");
  const common = words.filter((word) => names.every((name) => name.split("-").includes(word)));
  if (commonest.length > 1 || common.length * 2 < words.length) return first;
  // The words may be a name of nsjoin's own, as those of `default-deny-shop` are.
  const choices = [common, [...common, "all"]].map((each) => each.join("-"));
  return choices.find((name) => !DEFAULT_POLICY_NAMES.includes(name) && policyName.safeParse(name).success) ?? first;
}
