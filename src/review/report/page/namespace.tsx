import { useMemo, useState } from "preact/hooks";
import { NAME_LABEL } from "../../../kube/selector.ts";
import { caveats } from "../../../reach/caveats.ts";
import { LIFETIME_LABEL } from "../../../stack/model/labels.ts";
import type { Answers } from "../answers.ts";
import { SideBySide } from "./environments.tsx";
import { Findings, Notes, Notices } from "./findings.tsx";
import { Neighbours } from "./neighbours.tsx";
import { Badge, type Chosen, Facts, Field, GateLink, LineLink, Name, Page, type Tone, writtenIn } from "./parts.tsx";
import { CsvButton, Section, TableSection } from "./table.tsx";
import { folded, Ways, wayColumns } from "./ways.tsx";
import { number } from "./words.ts";

export function NamespacePage(chosen: Chosen) {
  const { all, answers, route } = chosen;
  const { name } = route;
  const { snapshot } = answers;
  const absence = snapshot.external.has(name)
    ? `${answers.name} lists it as external. Its policies are not in this report, so its access is unknown.`
    : `The source of ${answers.name} has no namespace of this name.`;
  return (
    <Page title={name} tabs={chosen} lead={!snapshot.namespaces.has(name) && absence}>
      {snapshot.namespaces.has(name) && <Namespace key={answers.name} answers={answers} name={name} />}
      {all.filter((each) => each.snapshot.namespaces.has(name)).length > 1 && (
        <SideBySide all={all} title="In each environment" namespace={name} />
      )}
    </Page>
  );
}

function Namespace({ answers, name }: { answers: Answers; name: string }) {
  const { snapshot, environment } = answers;
  const [into = [], outOf = []] = useMemo(
    () => [answers.waysIn(name), answers.waysOut(name)].map(folded),
    [answers, name],
  );
  const { contact, owner, where } = environment.namespaces.get(name) ?? {};
  const labels = Object.entries(snapshot.namespaces.get(name)?.labels ?? {}).filter(
    ([key]) => key !== NAME_LABEL && !key.includes("nsjoin/"),
  );
  const gates = environment.gates.filter(({ target }) => target === name);
  const findings = environment.findings
    .map((rule) => ({ ...rule, found: rule.found.filter(({ namespace }) => namespace === name) }))
    .filter(({ found }) => found.length > 0);
  const notes = caveats(snapshot, "namespaces", (each) => each === name);
  return (
    <>
      <Notices answers={answers} />
      <p class="badges">
        <Traits answers={answers} name={name} />
      </p>
      <Facts
        facts={{
          Contact: contact,
          Stack: owner,
          "Written in": where && <LineLink line={where} />,
          Gates:
            gates.length > 0 &&
            gates.map(({ gate }, index) => [
              index > 0 && ", ",
              <GateLink key={gate} answers={answers} gate={`${name}/${gate}`} text={gate} />,
            ]),
          "Among its own pods": answers.inside(name),
        }}
      />
      <Neighbours answers={answers} name={name} into={into} outOf={outOf} />
      {environment.flows && <p class="lead">{environment.flows.coverage.join(" ")}</p>}
      <Ways answers={answers} name={name} far="from" groups={into} />
      <Ways answers={answers} name={name} far="to" groups={outOf} />
      <Section title="Findings" lead={findings.length === 0 && "No rule objects to what could be judged here."}>
        <Findings answers={answers} findings={findings} isOfOneNamespace />
      </Section>
      <Notes caveats={notes} />
      {labels.length > 0 && (
        <details>
          <summary>Labels</summary>
          <pre>{labels.map((label) => label.join("=")).join("\n")}</pre>
        </details>
      )}
    </>
  );
}

function traitsOf({ snapshot, environment, open, onInternet }: Answers, name: string): [string, Tone][] {
  const traits: [string | false | undefined, Tone][] = [
    [snapshot.namespaces.get(name)?.labels[LIFETIME_LABEL], "plain"],
    [environment.namespaces.get(name)?.global && "global", "warn"],
    [open.has(name) && (open.get(name) ? "open to all" : "may be open to all"), open.get(name) ? "bad" : "warn"],
    [onInternet.has(name) && `${onInternet.get(name) ? "open" : "may be open"} to the internet`, "warn"],
  ];
  return traits.filter((trait): trait is [string, Tone] => Boolean(trait[0]));
}

function Traits({ answers, name }: { answers: Answers; name: string }) {
  return traitsOf(answers, name).map(([trait, tone]) => [
    <Badge key={trait} tone={tone}>
      {trait}
    </Badge>,
    " ",
  ]);
}

/** A browser takes about a minute for this many reasons, and a spreadsheet holds not many more rows. */
const MOST_PAIRS = 200_000;

export function NamespacesPage(chosen: Chosen) {
  const { answers } = chosen;
  const [text, setText] = useState("");
  const [isCut, setIsCut] = useState(false);
  const facts = (name: string) => answers.environment.namespaces.get(name);
  const wanted = text.trim().toLowerCase();
  const names = [...answers.snapshot.namespaces.keys()]
    .filter((name) => `${name} ${facts(name)?.contact ?? ""}`.toLowerCase().includes(wanted))
    .sort();
  const everyWay = () => {
    const pairs = answers.pairsOf(wanted ? new Set(names) : undefined, MOST_PAIRS);
    setIsCut(!pairs);
    return pairs?.map((pair) => answers.explained(pair));
  };
  return (
    <Page title="Namespaces" tabs={chosen} lead={answers.environment.source}>
      <div class="controls">
        <Field label="Name or contact" value={text} set={setText} />
        <CsvButton
          label="Download their ways in and out"
          name={`${answers.name}-access`}
          rows={everyWay}
          columns={wayColumns(answers)}
        />
      </div>
      <p role="status">{isCut && "These have too many ways for one file. Type a part of a name to choose fewer."}</p>
      <TableSection
        title={`${number(names.length)} in all`}
        empty="No namespace matches."
        csv={`${answers.name}-namespaces`}
        rows={names}
        first={50}
        columns={[
          { title: "Namespace", text: (name) => name, cell: (name) => <Name answers={answers} name={name} /> },
          {
            title: "Traits",
            text: (name) =>
              traitsOf(answers, name)
                .map(([trait]) => trait)
                .join(", "),
            cell: (name) => <Traits answers={answers} name={name} />,
          },
          names.some((name) => facts(name)?.contact) && {
            title: "Contact",
            text: (name) => facts(name)?.contact ?? "",
          },
          names.some((name) => facts(name)?.where) && writtenIn((name: string) => facts(name)?.where),
        ]}
      />
    </Page>
  );
}
