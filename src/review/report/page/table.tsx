import Papa from "papaparse";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { number } from "./words.ts";

export interface Column<Row> {
  readonly title: string;
  /** The cell in a CSV file, and on the page unless there is a `cell`. */
  readonly text: (row: Row) => string;
  readonly cell?: (row: Row) => ComponentChildren;
}

interface TableProps<Row> {
  readonly rows: readonly Row[];
  readonly columns: readonly (Column<Row> | false | undefined)[];
  /** How many rows to show at first. */
  readonly first?: number;
  readonly rowClass?: (row: Row) => string | undefined;
}

/** A cell's functions run only when its row is shown, so a long table costs no more than a short one. */
export function Table<Row>({ rows, columns, first = 25, rowClass }: TableProps<Row>) {
  const [count, setCount] = useState(first);
  const given = columns.flatMap((column) => column || []);
  return (
    <>
      <div class="scroll">
        <table>
          <thead>
            <tr>
              {given.map(({ title }) => (
                <th key={title} scope="col">
                  {title}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.slice(0, count).map((row, index) => (
              <tr key={index} class={rowClass?.(row)}>
                {given.map(({ title, text, cell = text }) => (
                  <td key={title} data-title={title}>
                    <div>{cell(row)}</div>
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {count < rows.length && (
        <p class="more">
          <button type="button" onClick={() => setCount(count * 4)}>
            Show more
          </button>{" "}
          {number(count)} of {number(rows.length)} are shown.
        </p>
      )}
    </>
  );
}

interface CsvProps<Row> {
  /** The file's name, without its extension. */
  readonly name: string;
  /** Undefined if there is nothing to download. */
  readonly rows: () => readonly Row[] | undefined;
  readonly columns: TableProps<Row>["columns"];
  readonly label?: string;
}

/** A spreadsheet runs a cell that starts like this as a formula, so Papa Parse puts a quote before it. */
const FORMULA = /^\s*[=+\-@]|^[\t\r]/;

export function CsvButton<Row>({ name, rows, columns, label = "Download CSV" }: CsvProps<Row>) {
  const download = () => {
    const given = columns.flatMap((column) => column || []);
    const data = rows()?.map((row) => given.map(({ text }) => text(row)));
    if (!data) return;
    const csv = Papa.unparse([given.map(({ title }) => title), ...data], { escapeFormulae: FORMULA, quotes: true });
    const link = document.createElement("a");
    // Excel reads a file as UTF-8 only if it starts with the byte order mark.
    link.href = URL.createObjectURL(new Blob([Papa.BYTE_ORDER_MARK, csv], { type: "text/csv" }));
    link.download = `${name}.csv`;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  };
  return (
    <button type="button" onClick={download}>
      {label}
    </button>
  );
}

export function Section(props: {
  title: string;
  lead?: ComponentChildren;
  action?: ComponentChildren;
  children?: ComponentChildren;
}) {
  return (
    <section aria-label={props.title} class={props.children ? undefined : "empty"}>
      <div class="heading">
        <h2 tabIndex={-1}>{props.title}</h2>
        {props.action}
      </div>
      {props.lead && <p class="lead">{props.lead}</p>}
      {props.children}
    </section>
  );
}

/** A table under its title, with its download. `empty` stands in place of a table without rows. */
export function TableSection<Row>(
  props: TableProps<Row> & { title: string; lead?: ComponentChildren; empty: string; csv: string },
) {
  const { title, lead, empty, csv, rows, columns } = props;
  if (rows.length === 0) return <Section title={title} lead={empty} />;
  return (
    <Section title={title} lead={lead} action={<CsvButton name={csv} rows={() => rows} columns={columns} />}>
      <Table {...props} />
    </Section>
  );
}
