import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import type { Answers } from "../answers.ts";
import type { Cause, Line } from "../contents.ts";
import { type Route, routeAddress } from "./route.ts";
import type { Column } from "./table.tsx";
import { shownTime } from "./words.ts";

/** The small parts that every view is made of. */

/** What a view of one environment is given. */
export interface Chosen {
  readonly all: readonly Answers[];
  readonly answers: Answers;
  readonly route: Route;
}

export function Page(props: { title: string; lead?: ComponentChildren; tabs?: Chosen; children?: ComponentChildren }) {
  useEffect(() => {
    document.title = `${props.title} · Network access`;
  }, [props.title]);
  return (
    <>
      <div class="title">
        <h1 tabIndex={-1}>{props.title}</h1>
        {props.tabs && <EnvironmentTabs {...props.tabs} />}
      </div>
      {props.lead && <p class="lead">{props.lead}</p>}
      {props.children}
    </>
  );
}

function EnvironmentTabs({ all, answers, route: { view, name, query } }: Chosen) {
  if (all.length < 2) return null;
  return (
    <nav class="tabs" aria-label="Environment">
      {all.map((each) => (
        <a
          key={each.name}
          href={routeAddress(view, name, { ...query, env: each.name })}
          aria-current={each === answers}
        >
          {each.name}
        </a>
      ))}
    </nav>
  );
}

export type Tone = "bad" | "warn" | "good" | "plain";

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ComponentChildren }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

/** A link to a namespace's page, or the plain name of a party that has none. */
export function Name({ answers, name }: { answers: Answers; name: string }) {
  if (!answers.snapshot.namespaces.has(name)) return <span class="party">{name}</span>;
  return <a href={routeAddress("namespaces", name, { env: answers.name })}>{name}</a>;
}

/** A link to the page of a gate, which is written `target/gate`. */
export function GateLink({ answers, gate, text = gate }: { answers: Answers; gate: string; text?: string }) {
  return <a href={routeAddress("gates", gate, { env: answers.name })}>{text}</a>;
}

export function writtenIn<Row>(lineOf: (row: Row) => Line | undefined): Column<Row> {
  return {
    title: "Written in",
    text: (row) => lineOf(row)?.text ?? "",
    cell: (row) => <LineLink line={lineOf(row)} />,
  };
}

export function LineLink({ line }: { line: Line | undefined }) {
  if (!line) return null;
  return line.url ? (
    <a class="where" href={line.url}>
      {line.text}
    </a>
  ) : (
    <span class="where">{line.text}</span>
  );
}

export function CauseText({ answers, cause }: { answers: Answers; cause: Cause }) {
  const { what, gate, holder, where, until, reason, rule } = cause;
  return (
    <>
      {gate ? <GateLink answers={answers} gate={gate} text={what} /> : what}
      {holder && ` in ${holder}`}
      {until !== undefined && ` until ${shownTime(until)}`} <LineLink line={where} />
      {reason && <q>{reason}</q>}
      {rule && <small class="block">{rule}</small>}
    </>
  );
}

export function Lines({ children }: { children: readonly ComponentChildren[] }) {
  return (
    <ul class="lines">
      {children.filter(Boolean).map((child, index) => (
        <li key={index}>{child}</li>
      ))}
    </ul>
  );
}

export function Facts({ facts }: { facts: Record<string, ComponentChildren> }) {
  return (
    <dl class="facts">
      {Object.entries(facts)
        .filter(([, value]) => value)
        .map(([term, value]) => (
          <div key={term}>
            <dt>{term}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Field(props: { label: string; value: string; hint?: string; list?: string; set(text: string): void }) {
  return (
    <label class="field">
      {props.label}
      <input
        value={props.value}
        placeholder={props.hint}
        list={props.list}
        autocapitalize="off"
        autocomplete="off"
        spellcheck={false}
        onInput={({ currentTarget }) => props.set(currentTarget.value)}
      />
    </label>
  );
}
