import { useEffect, useMemo, useState } from "preact/hooks";
import type { Answers } from "../answers.ts";
import { answer, type SideAnswer } from "../question.ts";
import { Notes, Notices } from "./findings.tsx";
import { Badge, CauseText, Field, GateLink, Lines, Page } from "./parts.tsx";
import { type Route, routeAddress } from "./route.ts";

const VERDICTS = {
  allowed: ["Yes", "good"],
  partial: ["Partly", "warn"],
  denied: ["No", "bad"],
  unknown: ["Unknown", "warn"],
  unanswered: ["No answer", "plain"],
} as const;

export function Ask({ all, route: { query } }: { all: readonly Answers[]; route: Route }) {
  const asked = { from: query.from ?? "", to: query.to ?? "", port: query.port ?? "" };
  const [form, setForm] = useState(asked);
  useEffect(() => setForm(asked), [asked.from, asked.to, asked.port]);
  const names = useMemo(() => [...new Set(all.flatMap(({ snapshot }) => [...snapshot.namespaces.keys()]))], []);
  const submit = (event: Event) => {
    event.preventDefault();
    location.hash = routeAddress("reach", "", { ...query, ...form });
  };
  const end = (key: "from" | "to", label: string) => (
    <>
      <Field label={label} value={form[key]} list={key} set={(text) => setForm((old) => ({ ...old, [key]: text }))} />
      <datalist id={key}>
        {names
          .filter((name) => name.includes(form[key].toLowerCase()))
          .slice(0, 20)
          .map((name) => (
            <option key={name} value={name} />
          ))}
      </datalist>
    </>
  );
  return (
    <Page title="Can A reach B?" lead="Each end is a namespace, or an IP address outside the cluster.">
      <form class="controls" onSubmit={submit}>
        {end("from", "From")}
        {end("to", "To")}
        <Field
          label="Port (optional)"
          hint="443 or 53/UDP"
          value={form.port}
          set={(port) => setForm((old) => ({ ...old, port }))}
        />
        <button type="submit" class="primary">
          Answer
        </button>
      </form>
      <div class="answers" aria-live="polite">
        {asked.from && asked.to && all.map((answers) => <Answer key={answers.name} answers={answers} {...asked} />)}
      </div>
    </Page>
  );
}

function Answer({ answers, from, to, port }: { answers: Answers; from: string; to: string; port: string }) {
  const given = useMemo(() => answer(answers, from, to, port), [answers, from, to, port]);
  const [word, tone] = VERDICTS[given.outcome];
  return (
    <article class={`answer ${tone}`} aria-label={answers.name}>
      <h2>
        <Badge tone={tone}>{word}</Badge> <small>{answers.name}</small>
      </h2>
      <p class="headline">{given.headline}</p>
      <Lines>{given.remarks}</Lines>
      {given.sides.map((side) => (
        <Side key={side.title} answers={answers} side={side} />
      ))}
      {given.gates.length > 0 && (
        <p>
          To ask for access, see{" "}
          {given.gates.map((gate, index) => [
            index > 0 && " or ",
            <GateLink key={gate} answers={answers} gate={gate} />,
          ])}
          .
        </p>
      )}
      <Notes caveats={given.caveats} title="What this answer leaves aside" />
      <Notices answers={answers} />
    </article>
  );
}

function Side({ answers, side: { title, reasons } }: { answers: Answers; side: SideAnswer }) {
  return (
    <>
      <h3>{title}</h3>
      <Lines>
        {reasons.map(({ says, causes }) => (
          <>
            {says}
            {causes.map((cause, index) => (
              <div key={index} class="cause">
                <CauseText answers={answers} cause={cause} />
              </div>
            ))}
          </>
        ))}
      </Lines>
    </>
  );
}
