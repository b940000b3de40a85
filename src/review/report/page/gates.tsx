import { useState } from "preact/hooks";
import { consentFault } from "../../../stack/model/consent.ts";
import type { Answers } from "../answers.ts";
import type { GateEntry, Joiner } from "../contents.ts";
import { Badge, type Chosen, Facts, Field, GateLink, LineLink, Lines, Name, Page, writtenIn } from "./parts.tsx";
import { Section, TableSection } from "./table.tsx";
import { amountOf, number, shownTime } from "./words.ts";

const titleOf = ({ target, gate }: GateEntry) => `${target}/${gate}`;

export function GatesPage(chosen: Chosen) {
  const { answers, route } = chosen;
  const [text, setText] = useState("");
  const { gates, namespaces } = answers.environment;
  if (route.name) {
    const entry = gates.find((each) => titleOf(each) === route.name);
    const lead = entry ? entry.description : `The source of ${answers.name} has no gate of this name.`;
    return (
      <Page title={route.name} tabs={chosen} lead={lead}>
        {entry && <Gate answers={answers} entry={entry} />}
      </Page>
    );
  }
  const contact = ({ target }: GateEntry) => namespaces.get(target)?.contact ?? "";
  const rows = gates.filter((each) =>
    `${titleOf(each)} ${each.description ?? ""} ${contact(each)}`.toLowerCase().includes(text.trim().toLowerCase()),
  );
  const lead = "A gate is a way in that a namespace offers. Open one to get the lines that ask for a join.";
  return (
    <Page title="Gates" tabs={chosen} lead={lead}>
      {gates.length > 10 && (
        <div class="controls">
          <Field label="Name, description or contact" value={text} set={setText} />
        </div>
      )}
      <TableSection
        title={amountOf(rows.length, "gate")}
        empty={gates.length > 0 ? "No gate matches." : "No namespace here has a gate. nsjoin import proposes some."}
        csv={`${answers.name}-gates`}
        rows={rows}
        columns={[
          { title: "Gate", text: titleOf, cell: (each) => <GateLink answers={answers} gate={titleOf(each)} /> },
          gates.some(({ description }) => description) && { title: "Description", text: (it) => it.description ?? "" },
          { title: "Admits", text: ({ admits = "unknown" }) => admits },
          { title: "Who may join", text: consentInWords },
          gates.some(contact) && { title: "Contact", text: contact },
          {
            title: "Joiners",
            text: ({ joiners }) => joiners.map(({ name }) => name).join(", "),
            cell: ({ joiners }) =>
              joiners.length > 3 ? (
                amountOf(joiners.length, "namespace")
              ) : joiners.length > 0 ? (
                <Lines>
                  {joiners.map(({ name }) => (
                    <Name key={name} answers={answers} name={name} />
                  ))}
                </Lines>
              ) : (
                "none here"
              ),
          },
        ]}
      />
    </Page>
  );
}

function consentInWords({ consent: { allow, deny = [] } }: GateEntry): string {
  const allowed = !allow ? "any namespace" : allow.length > 0 ? `only ${allow.join(", ")}` : "nobody";
  return deny.length > 0 ? `${allowed}, but not ${deny.join(", ")}` : allowed;
}

function Gate({ answers, entry }: { answers: Answers; entry: GateEntry }) {
  const { target, gate, admits = "unknown", where, joiners, consent } = entry;
  const contact = answers.environment.namespaces.get(target)?.contact;
  const refusal = ({ name }: Joiner) => consentFault(name, titleOf(entry), consent);
  return (
    <>
      <Facts
        facts={{
          Namespace: <Name answers={answers} name={target} />,
          Contact: contact,
          Admits: admits,
          "Who may join": consentInWords(entry),
          "Written in": where && <LineLink line={where} />,
        }}
      />
      <AskToJoin answers={answers} entry={entry} contact={contact} />
      <TableSection
        title={`Joiners (${number(joiners.length)})`}
        empty="No namespace in this source has joined it."
        csv={`${answers.name}-${target}-${gate}-joiners`}
        rows={joiners}
        columns={[
          {
            title: "Joiner",
            text: ({ name }) => name,
            cell: (joiner) => (
              <>
                <Name answers={answers} name={joiner.name} />{" "}
                {refusal(joiner) && <Badge tone="bad">without consent</Badge>}
              </>
            ),
          },
          { title: "Direction", text: ({ direction }) => direction },
          { title: "Until", text: ({ cause }) => (cause.until === undefined ? "no end" : shownTime(cause.until)) },
          joiners.some(({ cause }) => cause.reason) && { title: "Reason", text: ({ cause }) => cause.reason ?? "" },
          joiners.some(({ cause }) => cause.where) && writtenIn(({ cause }: Joiner) => cause.where),
        ]}
      />
    </>
  );
}

function AskToJoin({ answers, entry, contact }: { answers: Answers; entry: GateEntry; contact: string | undefined }) {
  const [text, setText] = useState("");
  const joiner = text.trim().toLowerCase();
  const { namespaces } = answers.environment;
  const [own, theirs] = [namespaces.get(joiner), namespaces.get(entry.target)];
  const isSameStack = own?.owner !== undefined && own.owner === theirs?.owner;
  const fault = joiner && consentFault(joiner, titleOf(entry), entry.consent);
  const status =
    joiner === entry.target
      ? "A namespace does not join its own gate."
      : entry.joiners.some(({ name }) => name === joiner)
        ? `${joiner} has joined already.`
        : fault
          ? `${fault}${contact ? ` Their contact is ${contact}.` : ""}`
          : joiner && `The gate's consent takes in ${joiner}.`;
  return (
    <Section title="Ask for a join">
      <div class="controls">
        <Field label="Your namespace" value={text} set={setText} />
        <p role="status">{status}</p>
      </div>
      <p>
        Put this under your namespace{own?.where && [" at ", <LineLink key="line" line={own.where} />]}, give your
        reason, and open a pull request. If it has <code>joins</code> already, add the entry to that list.
      </p>
      <Paste text={entry.paste.join} />
      {!isSameStack && (
        <>
          <p>
            If your stack does not declare {entry.target}, also put this under <code>config</code> in its file.
          </p>
          <Paste text={entry.paste.external} />
        </>
      )}
    </Section>
  );
}

function Paste({ text }: { text: string }) {
  const [label, setLabel] = useState("Copy");
  const copy = () =>
    navigator.clipboard.writeText(text).then(
      () => setLabel("Copied"),
      () => setLabel("Not allowed"),
    );
  return (
    <div class="paste">
      <pre>{text}</pre>
      {navigator.clipboard && (
        <button type="button" onClick={copy}>
          {label}
        </button>
      )}
    </div>
  );
}
