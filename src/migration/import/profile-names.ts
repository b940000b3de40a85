import { nameFrom, podWords } from "../../reach/advice/names.ts";
import type { SelectionConfig } from "../../reach/advice/spelling.ts";
import { isMap } from "../../stack/config/shapes.ts";
import type { Trait } from "./traits.ts";

const ENVIRONMENT_KEY = /^(env|environment|stage)([-_.]?name)?$/i;

/** Names for a profile that say what is in it, the best first. */
export function profileNames(traits: readonly Trait[]): string[] {
  const byTrait = traits.map((trait) => wordsFor(trait).map(nameFrom));
  // A profile that opens the network in several ways must not pass for just one of them.
  const isMixed = traits.length > 1 && traits[0]?.key !== "labels";
  const both = traits.length === 2 ? [byTrait.map(([best]) => best).join("-and-")] : [];
  const names = isMixed ? [...both, ...byTrait.flat().map((name) => `${name}-and-more`)] : byTrait.flat();
  return [...names, ...[2, 3, 4, 5, 6, 7, 8, 9].map((number) => `${names[0]}-${number}`)];
}

function wordsFor({ key, entry = "", value }: Trait): string[][] {
  switch (key) {
    case "labels":
      return labelWords(entry, String(value));
    case "admit": {
      const { pods, ports = [] }: SelectionConfig = isMap(value) ? value : {};
      return [
        ["admits", entry, ...podWords(pods), ...ports],
        [entry, ...podWords(pods)],
      ];
    }
    case "quota": {
      const [resource = "", amount] = Object.entries(value as object).find(([name]) => name === "pods") ?? [];
      return [amount ? ["quota", amount, resource] : ["quota"]];
    }
    case "inside":
      return [["closed-inside"]];
    case "egress":
      return [["restricted-egress"]];
    case "policies":
      return [[entry]];
    case "joins":
      return [
        ["joins", entry.replace(/\/.*/, "")],
        ["joins", entry],
      ];
    case "gates":
      return [["gate", entry]];
    default:
      return [[key, entry]];
  }
}

function labelWords(key: string, value: string): string[][] {
  const word = key.replace(/.*\//, "");
  if (key.startsWith("pod-security.kubernetes.io/")) {
    return [word === "enforce" ? ["pod-security", value] : ["pod-security", word, value]];
  }
  if (/^(true|yes|)$/i.test(value)) return [[word]];
  if (/^(false|no)$/i.test(value)) return [["not", word.replace(/^is[-_.]/, "")]];
  return [...(ENVIRONMENT_KEY.test(word) ? [[value]] : []), [word, value]];
}
