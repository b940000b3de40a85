import type { Caveat } from "../../../reach/snapshot/snapshot.ts";
import type { RuleName } from "../../../rules/catalogue.ts";
import type { Concern } from "../../../rules/concerns.ts";
import { someOf } from "../../../wording.ts";
import type { Answers } from "../answers.ts";
import type { Found, RuleFindings } from "../contents.ts";
import { Badge, type Chosen, Name, Page } from "./parts.tsx";
import { type Column, CsvButton, Section, Table } from "./table.tsx";
import { amountOf } from "./words.ts";

export const CONCERN_TITLES: Record<Concern, string> = {
  open: "Open",
  stale: "Stale",
  broken: "Broken",
  differs: "Different from what is declared",
  other: "Worth knowing",
  unmanaged: "Not managed by nsjoin",
};

const TONES = { error: "bad", warning: "warn", waived: "plain" } as const;

export function FindingsPage(chosen: Chosen) {
  const { answers } = chosen;
  const { findings } = answers.environment;
  const rows = () => findings.flatMap(({ rule, found }) => found.map((each) => ({ ...each, rule })));
  const columns = (["Rule", "Severity", "Namespace", "Name", "Message"] as const).map(
    (title): Column<Found & { rule: string }> => ({
      title,
      text: (row) => row[title.toLowerCase() as Lowercase<typeof title>],
    }),
  );
  const lead =
    findings.length > 0
      ? "What nsjoin audit finds, the most urgent first."
      : "No rule objects to what could be judged.";
  return (
    <Page title="Findings" tabs={chosen} lead={lead}>
      {findings.length > 0 && (
        <div class="controls">
          <CsvButton name={`${answers.name}-findings`} rows={rows} columns={columns} />
        </div>
      )}
      {[...Map.groupBy(findings, ({ concern }) => concern)].map(([concern, rules]) => (
        <Section key={`${answers.name} ${concern}`} title={CONCERN_TITLES[concern]}>
          <Findings answers={answers} findings={rules} />
        </Section>
      ))}
    </Page>
  );
}

export function Findings(props: { answers: Answers; findings: readonly RuleFindings[]; isOfOneNamespace?: boolean }) {
  const { answers, findings, isOfOneNamespace } = props;
  return findings.map(({ concern, rule, description, fix, found }) => (
    <details key={`${concern} ${rule}`} class="rule" open={isOfOneNamespace && concern !== "unmanaged"}>
      <summary>
        <strong>{rule}</strong>{" "}
        {[...Map.groupBy(found, ({ severity }) => severity)].map(([severity, { length }]) => [
          <Badge key={severity} tone={TONES[severity]}>
            {severity === "waived" ? `${length} waived` : amountOf(length, severity)}
          </Badge>,
          " ",
        ])}
        <small>{description}</small>
      </summary>
      {isOfOneNamespace ? (
        found.map((each, index) => <Message key={index} {...each} />)
      ) : (
        <Table
          rows={found}
          first={10}
          columns={[
            {
              title: "Namespace",
              text: ({ namespace }) => namespace,
              cell: ({ namespace }) => <Name answers={answers} name={namespace || "(cluster)"} />,
            },
            { title: "Finding", text: ({ message }) => message, cell: (each) => <Message {...each} /> },
          ]}
        />
      )}
      {fix && (
        <p class="fix">
          <strong>Fix:</strong> {fix}
        </p>
      )}
    </details>
  ));
}

/** What follows a message's first line is config to write. */
function Message({ namespace, name, message }: Found) {
  const [sentence, ...config] = message.split("\n");
  return (
    <div class="message">
      {name !== namespace && <code>{name}</code>} {sentence}
      {config.length > 0 && <pre>{config.join("\n")}</pre>}
    </div>
  );
}

export function Notes({
  caveats,
  title = "What the answers leave aside",
}: {
  caveats: readonly Caveat[];
  title?: string;
}) {
  if (caveats.length === 0) return null;
  return (
    <details>
      <summary>{title}</summary>
      <ul>
        {caveats.map(({ message, subjects }) => (
          <li key={message}>
            {message}. <small>{someOf(subjects, 10)}</small>
          </li>
        ))}
      </ul>
    </details>
  );
}

/** What can make every answer for an environment wrong. */
export function Notices({ answers: { name, environment } }: { answers: Answers }) {
  const { findings, notJudged } = environment;
  const unenforced = findings.find(({ rule }) => rule === ("plugin-does-not-enforce" satisfies RuleName));
  return (
    <>
      {unenforced && (
        <p class="notice">
          <strong>The policies of {name} may have no effect.</strong> {unenforced.found[0]?.message}
        </p>
      )}
      {notJudged.length > 0 && (
        <details class="notice">
          <summary>
            <strong>Not judged:</strong> {amountOf(notJudged.length, "part")} of {name} could not be read, so there may
            be more than this report shows.
          </summary>
          <ul>
            {notJudged.map((sentence) => (
              <li key={sentence}>{sentence}.</li>
            ))}
          </ul>
        </details>
      )}
    </>
  );
}
