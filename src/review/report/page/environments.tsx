import { useMemo, useState } from "preact/hooks";
import type { Answers } from "../answers.ts";
import { type Compared, compared } from "../side-by-side.ts";
import { Badge, Field, Name, Page } from "./parts.tsx";
import { routeAddress } from "./route.ts";
import { type Column, Section, TableSection } from "./table.tsx";
import { Ports, portsOfWay } from "./ways.tsx";
import { number } from "./words.ts";

export function EnvironmentsPage({ all }: { all: readonly Answers[] }) {
  const [text, setText] = useState("");
  const [isShared, setIsShared] = useState(true);
  const lead = "Who can reach whom in each environment. The rows that differ come first, and are marked.";
  return (
    <Page title="Environments" lead={lead}>
      <div class="controls">
        <Field label="Part of a namespace's name" value={text} set={setText} />
        <label>
          <input type="checkbox" checked={isShared} onChange={() => setIsShared(!isShared)} /> Only namespaces that are
          in several environments
        </label>
      </div>
      <SideBySide all={all} title="Side by side" part={text.trim().toLowerCase()} isShared={isShared} />
    </Page>
  );
}

interface SideBySideProps {
  readonly all: readonly Answers[];
  readonly title: string;
  readonly namespace?: string;
  readonly part?: string;
  readonly isShared?: boolean;
}

const MOST_PAIRS = 50_000;

export function SideBySide({ all, title, namespace, part, isShared }: SideBySideProps) {
  const rows = useMemo(() => {
    const names = all.flatMap(({ snapshot }) => [...snapshot.namespaces.keys()]);
    const chosen = namespace ? [namespace] : part && names.filter((name) => name.includes(part));
    return compared(all, chosen ? new Set(chosen) : undefined, MOST_PAIRS);
  }, [namespace, part]);
  if (!rows) {
    const lead = `More than ${number(MOST_PAIRS)} pairs can connect. Type a part of a name to choose fewer.`;
    return <Section title={title} lead={lead} />;
  }
  const shown = rows.filter(({ cells }) => !isShared || cells.filter((cell) => cell !== "absent").length > 1);
  const end = (title: string, key: "from" | "to"): Column<Compared> => ({
    title,
    text: (row) => row[key],
    cell: (row) => {
      const answers = all.find(({ snapshot }) => snapshot.namespaces.has(row[key])) ?? all[0];
      return answers && <Name answers={answers} name={row[key]} />;
    },
  });
  return (
    <TableSection
      title={title}
      empty="No pair can connect."
      csv={[namespace, "environments"].filter(Boolean).join("-")}
      rows={shown}
      first={namespace ? 10 : 50}
      rowClass={({ differs }) => (differs ? "differs" : undefined)}
      columns={[
        end("From", "from"),
        end("To", "to"),
        ...all.map(environmentColumn),
        {
          title: "Compared",
          text: ({ differs }) => (differs ? "differs" : ""),
          cell: ({ differs }) => differs && <Badge tone="warn">differs</Badge>,
        },
      ]}
    />
  );
}

const WORDS = { absent: "not there", closed: "no access", unnamed: "no rule for it", unknown: "unknown" };

function environmentColumn(answers: Answers, index: number): Column<Compared> {
  return {
    title: answers.name,
    text: ({ cells: { [index]: cell = "absent" } }) =>
      typeof cell === "string" ? WORDS[cell] : [portsOfWay(cell), ...answers.explained(cell).pods].join("; "),
    cell: ({ from, to, cells: { [index]: cell = "absent" } }) => {
      if (cell === "absent") return <small>{WORDS[cell]}</small>;
      if (typeof cell !== "string") return <Ports way={answers.explained(cell)} />;
      return cell === "unnamed" ? WORDS[cell] : <a href={routeAddress("reach", "", { from, to })}>{WORDS[cell]}</a>;
    },
  };
}
