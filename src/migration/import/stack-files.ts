import { posix } from "node:path";
import { Document, isScalar, Scalar, visit, type YAMLMap } from "yaml";
import { shortForm, type WrittenNamespace, withNumberedPorts } from "../../reach/advice/spelling.ts";
import { COMPACT_FROM } from "../../stack/config/load.ts";
import { printable } from "../../wording.ts";
import { withEntries } from "../yaml-edit.ts";
import type { Note } from "./notes.ts";
import type { ImportPlan } from "./plan.ts";
import { type Factored, factorProfiles } from "./profiles.ts";

/** Bytes of namespaces, as JSON, in one file. Pulumi cannot start a program with 128 KiB of config. */
const FILE_BYTES = 32 * 1024;

/** A map or list that takes more characters than this as JSON is written over several lines. */
const ONE_LINE = 100;
const STYLE = { lineWidth: 0, doubleQuotedAsJSON: true };

/** What every YAML reader takes for text. Pulumi's reads 010, 1e3, on and 2027-01-31 as something else. */
const PLAIN_TEXT = /^(?!(y|n|yes|no|on|off|true|false|null)$)[a-z][^:]*$/i;

export interface ImportDestination {
  /** The stack's file, and its text if it exists. */
  readonly path: string;
  readonly text?: string;
  /** The folder for included files, from the stack's file. Without it, everything goes in that one file. */
  readonly includeFolder?: string;
  readonly context: string;
  readonly contextIsGuess: boolean;
  readonly writtenContext?: string;
  /** The keys of the file that are still the example which `init` wrote. */
  readonly example?: readonly string[];
  /** The projects that an earlier `--unowned` wrote into the file. */
  readonly earlierServices?: Record<string, object>;
  /** False if the file, or another stack, has settled the guard. Default: true. */
  readonly needsGuard?: boolean;
  /** What the Pulumi project's own file gives every stack. */
  readonly inherited?: { readonly profiles: readonly string[]; readonly hasSystemPeers: boolean };
}

const JOIN_DEFAULTS = { direction: "outbound" } as const;

type Named = readonly [string, WrittenNamespace];

/** The text of a stack's files, by path. What the stack's file already has stays, other than the keys that are set. */
export function stackFiles(plan: ImportPlan, destination: ImportDestination): Map<string, string> {
  const {
    path,
    text = "",
    includeFolder,
    context,
    contextIsGuess,
    inherited,
    writtenContext,
    example = [],
    needsGuard = true,
  } = destination;
  const { platform, platformPeers, systemPeers = [], dns, apiServer, external } = plan.settings;
  const written = new Map([...plan.namespaces].map(([name, config]) => [name, shortForm(config, JOIN_DEFAULTS)]));
  const { profiles, namespaces } = factorProfiles(written, inherited?.profiles ?? []);
  const comments = commentsOf(plan.notes);
  const parts = split([...namespaces]);
  // In a stack's own file, Pulumi takes a map whose one key is `secure` for a secret.
  const looksSecret = parts.some((part) => JSON.stringify(part).includes('{"secure":"'));
  const included = includeFolder !== undefined && (parts.length > 1 || looksSecret) ? parts : [];
  const includes = included.map((_, i) => `${includeFolder}/imported-${String(i + 1).padStart(3, "0")}.yaml`);

  const { service } = plan;
  const entries = new Map<string, string | undefined>();
  const set = (key: string, value: unknown) => entries.set(key, value ? entryText(key, value) : undefined);
  if (context !== writtenContext) {
    set("kubernetes:context", commented(node(context), contextIsGuess && "GUESS: name the cluster's context."));
  }
  if (needsGuard) set("nsjoin:guard", node(true));
  set("nsjoin:platform", node(platform));
  const peersComment = "as today, not every namespace admits the router, monitoring and the host network";
  set("nsjoin:platformPeers", platformPeers === false && commented(node(false), peersComment));
  if (namespaces.size >= COMPACT_FROM) set("nsjoin:resources", node("compact"));
  // This is spelled out, since the defaults in the Pulumi project's own file would change what the entries mean.
  set("nsjoin:defaults", node({ ...JOIN_DEFAULTS, strategy: "native", egress: "open" }));
  set("nsjoin:systemPeers", systemPeers.length > 0 && node(systemPeers));
  set("nsjoin:dns", dns && node(dns));
  set("nsjoin:apiServer", apiServer && node(withNumberedPorts(apiServer)));
  if (external) set("nsjoin:external", node(external));
  if (service?.project.profile)
    profiles.set(service.project.profile, shortForm({ lifetime: "short-lived", ...service.profile }, JOIN_DEFAULTS));
  set("nsjoin:profiles", profiles.size > 0 && profileMap({ profiles, namespaces }, comments));
  set("nsjoin:include", includes.length > 0 && node(includes.map((files) => ({ files, trusted: true }))));
  set("nsjoin:namespaces", includes.length === 0 && namespaceMap([...namespaces], comments));
  const waivers = plan.waivers.length > 0 && node(plan.waivers);
  if (waivers) waivers.commentBefore = " REVIEW: these let imported policies break a rule for a while.";
  set("nsjoin:waivers", waivers);
  // With this key, the next up would let go of what it is meant to take.
  set("nsjoin:eject", false);

  const cleared = withEntries(text, ["config"], new Map(example.map((key) => [key, undefined])));
  const settled = withEntries(cleared, ["config"], entries);
  // A service's project replaces that of an earlier import, and keeps the keys that only the user can have written.
  const { earlierServices = {} } = destination;
  const project = new Map<string, string | undefined>(Object.keys(earlierServices).map((name) => [name, undefined]));
  if (service)
    project.set(service.name, entryText(service.name, node({ ...earlierServices[service.name], ...service.project })));
  return new Map([
    ...included.map((part, i): [string, string] => [
      posix.join(posix.dirname(path), includes[i] ?? ""),
      new Document(namespaceMap(part, comments)).toString(STYLE),
    ]),
    [path, service ? withEntries(settled, ["config", "nsjoin:projects"], project) : settled],
  ]);
}

function entryText(key: string, value: unknown): string {
  return new Document(
    new Map([[key.startsWith("nsjoin:") || key.startsWith("kubernetes:") ? key : node(key), value]]),
  ).toString(STYLE);
}

function split(namespaces: readonly Named[]): Named[][] {
  let bytes = 0;
  const fileOf = (namespace: Named) => {
    bytes += JSON.stringify(namespace).length;
    return Math.floor(bytes / FILE_BYTES);
  };
  return [...Map.groupBy(namespaces, fileOf).values()];
}

/** The messages of one kind of note, by namespace. */
type Messages = ReadonlyMap<string, string>;

interface Comments {
  readonly guesses: Messages;
  readonly whyNotIsolated: Messages;
  /** The commonest of those reasons, which the profile with `isolate: false` gives for all that have it. */
  readonly usualReason: string;
}

function commentsOf(notes: readonly Note[]): Comments {
  const messages = (wanted: Note["kind"]): Messages =>
    new Map(notes.filter(({ kind }) => kind === wanted).map(({ name, message }) => [name, message]));
  const whyNotIsolated = messages("not-isolated");
  const counts = Map.groupBy(whyNotIsolated.values(), (reason) => reason);
  const [usualReason = ""] = [...counts].sort(([, a], [, b]) => b.length - a.length).map(([reason]) => reason);
  return { guesses: messages("guess"), whyNotIsolated, usualReason };
}

function profileMap({ profiles, namespaces }: Factored, { guesses, usualReason }: Comments): YAMLMap {
  const guessed = [...guesses.keys()].flatMap((name) => namespaces.get(name)?.profile);
  return entryMap([...profiles], ({ value: name }, entry) => {
    const { length } = guessed.filter((profile) => profile === name);
    commented(entry.get("lifetime", true), length > 0 && `GUESS for ${length} of the namespaces with this profile.`);
    commented(entry.get("isolate", true), `REVIEW: ${usualReason} To close one, give it isolate: true.`);
  });
}

function namespaceMap(namespaces: readonly Named[], { guesses, whyNotIsolated, usualReason }: Comments): YAMLMap {
  return entryMap(namespaces, (key, entry) => {
    const [guess, reason] = [guesses.get(key.value), whyNotIsolated.get(key.value)];
    commented(entry.get("lifetime", true), guess && `GUESS: ${guess}`);
    if (entry.has("isolate")) commented(entry.get("isolate", true), `REVIEW: ${reason}`);
    else if (reason && reason !== usualReason) key.commentBefore = commentText(`REVIEW: ${reason}`);
  });
}

function entryMap(entries: readonly Named[], comment: (key: Scalar<string>, entry: YAMLMap) => void): YAMLMap {
  const map = node(new Map(entries)) as YAMLMap<Scalar<string>, YAMLMap>;
  map.flow = false;
  for (const { key, value: entry } of map.items) {
    if (!entry) continue;
    if (entry.has("lifetime")) entry.flow = false;
    comment(key, entry);
  }
  return map;
}

/** A value as YAML in which text stays text, and short maps and lists take one line. */
function node(value: unknown) {
  const made = new Document().createNode(value, { aliasDuplicateObjects: false });
  visit(made, {
    Scalar(_, scalar) {
      if (typeof scalar.value === "string" && !PLAIN_TEXT.test(scalar.value)) scalar.type = Scalar.QUOTE_DOUBLE;
    },
    Collection(_, collection) {
      collection.flow = JSON.stringify(collection).length <= ONE_LINE;
    },
  });
  return made;
}

function commented<Value>(value: Value, comment: string | false | undefined): Value {
  if (isScalar(value) && comment) value.comment = commentText(comment);
  return value;
}

function commentText(text: string): string {
  return ` ${printable(text).replace(/\s/g, " ")}`;
}
