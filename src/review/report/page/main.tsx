import { parse } from "devalue";
import { render } from "preact";
import { useEffect } from "preact/hooks";
import { Answers } from "../answers.ts";
import type { Report } from "../contents.ts";
import { Ask } from "./ask.tsx";
import { EnvironmentsPage } from "./environments.tsx";
import { FindingsPage } from "./findings.tsx";
import { GatesPage } from "./gates.tsx";
import { NamespacePage, NamespacesPage } from "./namespace.tsx";
import { Overview } from "./overview.tsx";
import { Page } from "./parts.tsx";
import { type Route, routeAddress, useRoute } from "./route.ts";
import { Search } from "./search.tsx";
import { shownTime } from "./words.ts";
import "./style.css";

const report: Report = parse(document.getElementById("report")?.textContent ?? "");
const all = report.environments.map((environment) => new Answers(environment));

const MENU = {
  "": "Attention",
  namespaces: "Namespaces",
  reach: "Can A reach B?",
  gates: "Gates",
  findings: "Findings",
  ...(all.length > 1 && { environments: "Environments" }),
};

function App() {
  const route = useRoute();
  const { view, name, query } = route;
  const env = all.length > 1 ? query.env : undefined;
  useEffect(() => {
    window.scrollTo(0, 0);
    // A screen reader starts at the new page's title, and so does the Tab key.
    if (location.hash) focusTitle();
  }, [view, name]);
  return (
    <>
      <header>
        <button type="button" class="skip" onClick={focusTitle}>
          Skip to the content
        </button>
        <div class="bar">
          <a class="brand" href={routeAddress("")}>
            Network access
          </a>
          <Search all={all} env={env} />
          <nav aria-label="Pages">
            {Object.entries(MENU).map(([to, title]) => (
              <a key={to} href={routeAddress(to, "", { env })} aria-current={to === view ? "page" : undefined}>
                {title}
              </a>
            ))}
          </nav>
        </div>
      </header>
      <main key={`${view}/${name}`}>
        <View route={route} />
      </main>
      <footer>
        Made by nsjoin on {shownTime(report.madeAt)}. It shows what the policies allow, and not what is running.
      </footer>
    </>
  );
}

function View({ route }: { route: Route }) {
  const { view, name, query } = route;
  const holder = all.find((each) => each.snapshot.namespaces.has(name));
  const answers = query.env ? all.find((each) => each.name === query.env) : (holder ?? all[0]);
  if (view === "") return <Overview all={all} madeAt={report.madeAt} />;
  if (view === "reach") return <Ask all={all} route={route} />;
  if (view === "environments") return <EnvironmentsPage all={all} />;
  const chosen = answers && { all, answers, route };
  if (chosen && view === "namespaces") return name ? <NamespacePage {...chosen} /> : <NamespacesPage {...chosen} />;
  if (chosen && view === "gates") return <GatesPage {...chosen} />;
  if (chosen && view === "findings") return <FindingsPage {...chosen} />;
  return <Page title="There is no such page" lead="The address may be from a report of other environments." />;
}

function focusTitle(): void {
  document.querySelector("h1")?.focus({ preventScroll: true });
}

const root = document.getElementById("page");
// The evaluator needs these. Without them, the file's own text stays and says what to do.
if (root && "Iterator" in globalThis && "intersection" in Set.prototype) {
  root.replaceChildren();
  render(<App />, root);
}
