import { useState } from "preact/hooks";
import { formatPorts, portsPhrase } from "../../../reach/connections/ports.ts";
import { ANYWHERE } from "../../../reach/other-parties.ts";
import { doubtInWords } from "../../../reach/snapshot/ordered-policy.ts";
import type { Answers, Way } from "../answers.ts";
import type { Cause } from "../contents.ts";
import { Badge, CauseText, Lines, Name } from "./parts.tsx";
import { type Column, CsvButton, Section, Table } from "./table.tsx";
import { amountOf, causeInWords, useInWords } from "./words.ts";

/** Ways that differ only in the namespace at one end. It has at least one. */
export type Alike = readonly [Way, ...Way[]];

/** Up to this many ways are easier to read one by one than folded. */
const FEW = 4;

export function folded(ways: readonly Way[]): Alike[] {
  const likeness = ({ ports, unknown, pods, causes, use }: Way) =>
    JSON.stringify([formatPorts(ports), unknown, pods, causes.map(({ what }) => what), Boolean(use)]);
  return [...Map.groupBy(ways, (way) => (way.isBetweenNamespaces ? likeness(way) : way)).values()]
    .flatMap((alike) => (alike.length > FEW ? [alike as unknown as Alike] : alike.map((way): Alike => [way])))
    .sort((a, b) => rank(a[0]) - rank(b[0]) || b.length - a.length);
}

/** The source's own namespaces come first, and last come those that other stacks may or may not have. */
function rank({ from, to, ports, isBetweenNamespaces }: Way): number {
  if (isBetweenNamespaces) return ports.length > 0 ? 0 : 2;
  return [from, to].some((name) => /^\((?!addresses|anywhere|api-server|nodes)/.test(name)) ? 3 : 1;
}

export function portsOfWay({ ports, unknown }: Pick<Way, "ports" | "unknown">): string {
  return [ports.length > 0 && portsPhrase(ports), unknown && `unknown: ${portsPhrase(unknown.ports)}`]
    .filter(Boolean)
    .join("; ");
}

export function Ports({ way: { ports, unknown, pods } }: { way: Way }) {
  return (
    <Lines>
      {[
        ports.length > 0 && <strong key="sure">{portsPhrase(ports)}</strong>,
        unknown && (
          <>
            <Badge tone="warn">unknown</Badge> {portsPhrase(unknown.ports)}
          </>
        ),
        ...pods.map((words) => <small key={words}>{words}</small>),
      ]}
    </Lines>
  );
}

export function Why({ answers, way, causes = way.causes }: { answers: Answers; way: Way; causes?: readonly Cause[] }) {
  return (
    <Lines>
      {[
        ...causes
          .filter(({ what, where }) => where || !way.unknown?.doubts.some(({ rule }) => rule === what))
          .map((cause, index) => <CauseText key={index} answers={answers} cause={cause} />),
        ...(way.unknown?.doubts ?? []).map((doubt, index) => <small key={index}>{doubtInWords(doubt)}.</small>),
      ]}
    </Lines>
  );
}

export function whyInWords({ causes, unknown }: Way): string {
  return [...causes.map(causeInWords), ...(unknown?.doubts ?? []).map(doubtInWords)].join("; ");
}

export function wayColumns(answers: Answers): Column<Way>[] {
  return [
    { title: "From", text: ({ from }) => from },
    { title: "To", text: ({ to }) => to },
    { title: "Ports", text: ({ ports }) => formatPorts(ports) },
    { title: "Unknown ports", text: ({ unknown }) => (unknown ? formatPorts(unknown.ports) : "") },
    { title: "Pods", text: ({ pods }) => pods.join("; ") },
    { title: "Why", text: whyInWords },
    ...(answers.environment.flows ? [{ title: "Used", text: ({ use }: Way) => useInWords(use) }] : []),
  ];
}

interface WaysProps {
  readonly answers: Answers;
  readonly name: string;
  /** The end that is not this namespace. */
  readonly far: "from" | "to";
  readonly groups: readonly Alike[];
}

export function Ways({ answers, name, far, groups }: WaysProps) {
  const [opened, setOpened] = useState<readonly Alike[]>([]);
  const title = far === "from" ? "Ways in" : "Ways out";
  if (groups.length === 0) {
    const none = far === "from" ? "Nothing in this source can reach it." : "It can reach nothing in this source.";
    return <Section title={title} lead={none} />;
  }
  const rows = groups.flatMap((alike) => (opened.includes(alike) ? alike.map((way): Alike => [way]) : [alike]));
  const party = (alike: Alike) =>
    alike.length === 1 ? (
      <Name answers={answers} name={alike[0][far]} />
    ) : (
      <Lines>
        {[
          <button key="open" type="button" class="link" onClick={() => setOpened([...opened, alike])}>
            List {amountOf(alike.length, "namespace")}
          </button>,
          <small key="some">
            such as {alike[0][far]} and {alike.at(-1)?.[far]}
          </small>,
        ]}
      </Lines>
    );
  const used = ([{ use }, ...others]: Alike) => (
    <>
      <Badge tone={use ? "good" : "plain"}>{use ? "used" : "not seen"}</Badge>{" "}
      {use && others.length === 0 && <small>{useInWords(use)}</small>}
    </>
  );
  const column = (title: string, cell: Column<Alike>["cell"]) => ({ title, cell, text: () => "" });
  const parties = groups.map(([way]) => way[far]).filter((name) => name.startsWith("("));
  const lead = [
    far === "from" &&
      parties.length > 0 &&
      "A name in brackets stands for addresses, or for namespaces that this source does not hold.",
    parties.length > 1 &&
      parties.includes(ANYWHERE) &&
      `What is open to ${ANYWHERE} is open to the other names in brackets too.`,
  ];
  const file = `${answers.name}-${name}-${far === "from" ? "in" : "out"}`;
  return (
    <Section
      title={title}
      lead={lead.filter(Boolean).join(" ")}
      action={<CsvButton name={file} rows={() => groups.flat()} columns={wayColumns(answers)} />}
    >
      <Table
        rows={rows}
        columns={[
          column(far === "from" ? "From" : "To", party),
          column("Ports", ([way]) => <Ports way={way} />),
          column("Why", (alike) => <Why answers={answers} way={alike[0]} causes={sharedCauses(alike)} />),
          answers.environment.flows && column("Used", used),
        ]}
      />
    </Section>
  );
}

/** A cause that each of the namespaces has in a line of its own is named without a line. */
function sharedCauses([first, ...others]: Alike): Cause[] {
  return first.causes.map((cause, index) => {
    const words = causeInWords(cause);
    const isShared = others.every(({ causes }) => causeInWords(causes[index] ?? cause) === words);
    const isSameRule = others.every(({ causes }) => causes[index]?.rule === cause.rule);
    return isShared ? cause : { what: cause.what, holder: "each of them", rule: isSameRule ? cause.rule : undefined };
  });
}
