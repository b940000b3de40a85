import { useEffect, useRef, useState } from "preact/hooks";
import type { Answers } from "../answers.ts";
import { routeAddress } from "./route.ts";

interface Entry {
  readonly view: "namespaces" | "gates";
  readonly name: string;
  readonly detail: string;
  /** All that it can be found by, in lower case. */
  readonly words: string;
  readonly environments: string[];
}

const MOST_RESULTS = 8;

export function Search({ all, env }: { all: readonly Answers[]; env: string | undefined }) {
  const [text, setText] = useState("");
  const [active, setActive] = useState(0);
  const input = useRef<HTMLInputElement>(null);
  const entries = useRef<Entry[] | undefined>(undefined);
  const index = () => {
    entries.current ??= entriesOf(all);
    return entries.current;
  };
  useEffect(() => {
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      input.current?.focus();
    });
  }, []);

  const wanted = text.trim().toLowerCase();
  const results = wanted ? best(index(), wanted) : [];
  const open = ({ view, name, environments }: Entry) => {
    location.hash = routeAddress(view, name, { env: environments.find((it) => it === env) ?? environments[0] });
    setText("");
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const step = { ArrowDown: 1, ArrowUp: results.length - 1 }[event.key];
    if (step !== undefined && results.length > 0) setActive((active + step) % results.length);
    else if (event.key === "Enter" && results[active]) open(results[active]);
    else if (event.key === "Escape") setText("");
    else return;
    event.preventDefault();
  };
  return (
    <search>
      <input
        ref={input}
        role="combobox"
        aria-label="Search"
        aria-controls="results"
        aria-expanded={results.length > 0}
        aria-activedescendant={results.length > 0 ? `result-${active}` : undefined}
        placeholder="Find a namespace or gate"
        autocapitalize="off"
        autocomplete="off"
        spellcheck={false}
        value={text}
        onFocus={index}
        onBlur={() => setText("")}
        onKeyDown={onKeyDown}
        onInput={({ currentTarget }) => {
          setText(currentTarget.value);
          setActive(0);
        }}
      />
      <div id="results" class="results" role="listbox" aria-label="Results" hidden={results.length === 0}>
        {results.map((entry, place) => (
          <div
            key={entry.name}
            id={`result-${place}`}
            role="option"
            tabIndex={-1}
            aria-selected={place === active}
            // A click would come after the field has lost the focus, and closed this list.
            onMouseDown={() => open(entry)}
          >
            <strong>{entry.name}</strong>
            <small>{[entry.detail, all.length > 1 && entry.environments.join(", ")].filter(Boolean).join(" · ")}</small>
          </div>
        ))}
      </div>
      <div role="status">{wanted && results.length === 0 && <div class="results none">Nothing matches.</div>}</div>
    </search>
  );
}

function entriesOf(all: readonly Answers[]): Entry[] {
  const entries = new Map<string, Entry>();
  for (const { name: environment, snapshot, environment: facts } of all) {
    const add = (view: Entry["view"], name: string, detail: string, more = "") => {
      const { environments = [], words = "" } = entries.get(name) ?? {};
      const added = `${name} ${detail} ${more}`.toLowerCase();
      entries.set(name, {
        view,
        name,
        detail,
        words: `${words} ${added}`,
        environments: [...environments, environment],
      });
    };
    for (const { name, labels } of snapshot.namespaces.values()) {
      add("namespaces", name, facts.namespaces.get(name)?.contact ?? "", Object.values(labels).join(" "));
    }
    for (const { target, gate, description } of facts.gates) add("gates", `${target}/${gate}`, description ?? "gate");
  }
  return [...entries.values()];
}

/** A name that starts with the text comes before one that holds it, and that before any other match. */
function best(entries: readonly Entry[], wanted: string): Entry[] {
  const rank = ({ name }: Entry) => (name.startsWith(wanted) ? 0 : name.includes(wanted) ? 1 : 2);
  return entries
    .filter(({ words }) => words.includes(wanted))
    .sort((a, b) => rank(a) - rank(b) || a.name.length - b.name.length || (a.name < b.name ? -1 : 1))
    .slice(0, MOST_RESULTS);
}
