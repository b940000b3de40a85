import { someOf } from "../../../wording.ts";
import type { Answers, Way } from "../answers.ts";
import { type Attention, type Line, NOTICE_DAYS, type OutsideOpening } from "../contents.ts";
import { CONCERN_TITLES, Notes, Notices } from "./findings.tsx";
import { Badge, Lines, Name, Page, type Tone, writtenIn } from "./parts.tsx";
import { routeAddress } from "./route.ts";
import { type Column, TableSection } from "./table.tsx";
import { Ports, portsOfWay, Why, whyInWords } from "./ways.tsx";
import { amountOf, distanceInWords, number, shownTime } from "./words.ts";

type Row<Topic extends keyof Attention> = NonNullable<Attention[Topic]>[number] & { readonly answers: Answers };

const TOPICS: Record<keyof Attention, { title: string; tone: Tone; unasked?: string }> = {
  open: { title: "Open to all", tone: "bad" },
  internet: { title: "Open to the internet", tone: "warn" },
  expectations: { title: "Broken expectations", tone: "bad", unasked: "none set" },
  grants: { title: "Grants in force", tone: "warn", unasked: "unknown" },
  lapsing: { title: "About to lapse", tone: "warn" },
};

export function Overview({ all, madeAt }: { all: readonly Answers[]; madeAt: number }) {
  const isSeveral = all.length > 1;
  const rowsOf = <Topic extends keyof Attention>(topic: Topic) =>
    all.flatMap((answers) =>
      (answers.environment.attention[topic] ?? []).map((row) => ({ ...row, answers }) as unknown as Row<Topic>),
    );
  const section = <Topic extends keyof Attention>(topic: Topic, columns: (Column<Row<Topic>> | false)[]) => ({
    title: TOPICS[topic].title,
    csv: topic,
    first: 8,
    rows: rowsOf(topic),
    columns: [...columns.slice(0, 1), isSeveral && ENVIRONMENT, ...columns.slice(1)],
  });
  const time = (at: number) => (
    <Lines>{[shownTime(at), <small key="distance">{distanceInWords(at, Date.now())}</small>]}</Lines>
  );

  const judged = all.some(({ environment }) => environment.notJudged.length > 0) ? " that could be judged" : "";
  const withoutCluster = all.filter(({ environment }) => !environment.attention.grants).map(({ name }) => name);
  const grantsUnknown = `Only a cluster records grants, and none was read${isSeveral ? ` for ${someOf(withoutCluster)}` : ""}.`;
  const sources = isSeveral
    ? `${all.map(({ name, snapshot }) => `${name} (${amountOf(snapshot.namespaces.size, "namespace")})`).join(", ")}.`
    : `${all[0]?.environment.source} It has ${amountOf(all[0]?.snapshot.namespaces.size ?? 0, "namespace")}.`;
  return (
    <Page title="What needs attention" lead={`${sources} As of ${shownTime(madeAt)}.`}>
      {all.map((answers) => (
        <Notices key={answers.name} answers={answers} />
      ))}
      <div class="tiles">
        {(Object.keys(TOPICS) as (keyof Attention)[]).map((topic) => (
          <Tile key={topic} all={all} topic={topic} />
        ))}
      </div>
      <div class="topics">
        <TableSection
          {...section("open", openingColumns(false))}
          lead="Any namespace can come in, even one that is made tomorrow."
          empty={`No namespace${judged} admits every other.`}
        />
        <TableSection
          {...section("internet", openingColumns(true))}
          lead="The policies admit public addresses. Traffic also needs a way there, such as a load balancer."
          empty={`No namespace${judged} admits public addresses.`}
        />
        <TableSection
          {...section("expectations", [
            {
              title: "Expectation",
              text: ({ message }) => message,
              cell: ({ message, isCertain }) => (
                <>
                  <Badge tone={isCertain ? "bad" : "warn"}>{isCertain ? "broken" : "unknown"}</Badge> {message}
                </>
              ),
            },
            WRITTEN_IN,
          ])}
          empty={
            all.some(({ environment }) => environment.attention.expectations)
              ? "Every expectation holds."
              : "No stack with an expect key was read."
          }
        />
        <TableSection
          {...section("grants", [
            nameColumn("Joiner", ({ joiner }) => joiner),
            { title: "Gate", text: ({ gate }) => gate },
            { title: "Until", text: ({ until }) => shownTime(until), cell: ({ until }) => time(until) },
            { title: "By", text: ({ by }) => by },
            { title: "Reason", text: ({ reason }) => reason },
          ])}
          lead={withoutCluster.length > 0 && grantsUnknown}
          empty={withoutCluster.length > 0 ? grantsUnknown : "No namespace records a grant that is in force."}
        />
        <TableSection
          {...section("lapsing", [
            nameColumn("Namespace", ({ namespace }) => namespace),
            { title: "What ends", text: ({ what, reason }) => (reason ? `${what}: ${reason}` : what) },
            { title: "When", text: ({ at }) => shownTime(at), cell: ({ at }) => time(at) },
            WRITTEN_IN,
          ])}
          lead={`These end within ${NOTICE_DAYS} days, or are past their end and still there.`}
          empty={`No join, namespace or waiver is known to end within ${NOTICE_DAYS} days.`}
        />
      </div>
      {all.map((answers) => (
        <FindingCounts key={answers.name} answers={answers} />
      ))}
      <Notes
        caveats={all.flatMap(({ name, environment }) =>
          environment.caveats.map((it) => (isSeveral ? { ...it, message: `${name}: ${it.message}` } : it)),
        )}
      />
    </Page>
  );
}

function FindingCounts({ answers: { name, environment } }: { answers: Answers }) {
  const counts = [...Map.groupBy(environment.findings, ({ concern }) => concern)].map(
    ([concern, rules]) =>
      `${number(rules.flatMap(({ found }) => found).length)} ${CONCERN_TITLES[concern].toLowerCase()}`,
  );
  if (counts.length === 0) return null;
  return (
    <p>
      <a href={routeAddress("findings", "", { env: name })}>Findings in {name}</a>: {counts.join(" · ")}
    </p>
  );
}

function Tile({ all, topic }: { all: readonly Answers[]; topic: keyof Attention }) {
  const { title, tone, unasked } = TOPICS[topic];
  const counts = all.map(({ environment }) => countOf(environment.attention[topic]));
  const sum = (key: "sure" | "unsure") => counts.reduce((total, count) => total + (count?.[key] ?? 0), 0);
  const [sure, unsure] = [sum("sure"), sum("unsure")];
  const isAsked = counts.some(Boolean);
  const isClear = isAsked && unsure === 0 && all.every(({ environment }) => environment.notJudged.length === 0);
  const where = all.flatMap(({ name }, index) => (counts[index]?.sure ? `${name} ${counts[index].sure}` : []));
  const show = () => {
    const heading = document.querySelector<HTMLElement>(`section[aria-label="${title}"] h2`);
    heading?.scrollIntoView();
    heading?.focus();
  };
  return (
    <button type="button" class={`tile ${sure > 0 ? tone : isClear ? "good" : "plain"}`} onClick={show}>
      <span class={isAsked ? "count" : "count words"}>{isAsked ? number(sure) : unasked}</span> {title}{" "}
      <small>
        {[...(all.length > 1 ? where : []), ...(unsure > 0 ? [`${number(unsure)} unknown`] : [])].join(" · ")}
      </small>
    </button>
  );
}

/** A namespace counts once, however many ways lead into it. */
function countOf(rows: Attention[keyof Attention]): { sure: number; unsure: number } | undefined {
  if (!rows) return undefined;
  const subjects = (list: readonly object[]) => new Set(list.map((row) => ("to" in row ? row.to : row))).size;
  const sure = subjects(rows.filter((row) => !("isCertain" in row) || row.isCertain));
  return { sure, unsure: subjects(rows) - sure };
}

const ENVIRONMENT: Column<{ answers: Answers }> = { title: "Environment", text: ({ answers }) => answers.name };

const WRITTEN_IN = writtenIn(({ where }: { where?: Line }) => where);

function nameColumn<Of extends { answers: Answers }>(title: string, text: (row: Of) => string): Column<Of> {
  return { title, text, cell: (row) => <Name answers={row.answers} name={text(row)} /> };
}

function openingColumns(hasFrom: boolean): (Column<OutsideOpening & { answers: Answers }> | false)[] {
  const way = (row: OutsideOpening & { answers: Answers }): Way => row.answers.opening(row);
  return [
    {
      title: "Namespace",
      text: ({ to }) => to,
      cell: ({ answers, to }) => (
        <>
          <Name answers={answers} name={to} />
          {answers.environment.namespaces.get(to)?.global && <small class="block">global: reaches the rest</small>}
        </>
      ),
    },
    hasFrom && { title: "From", text: ({ from }) => from },
    { title: "Ports", text: (row) => portsOfWay(way(row)), cell: (row) => <Ports way={way(row)} /> },
    { title: "Why", text: (row) => whyInWords(way(row)), cell: (row) => <Why answers={row.answers} way={way(row)} /> },
  ];
}
