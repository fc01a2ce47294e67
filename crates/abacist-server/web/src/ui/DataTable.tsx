import { useMemo } from "preact/hooks";
import type { Table, TypedValue } from "../api/types";
import { cellText, fractionOf, isNumeric } from "../lib/cells";
import { count, counted } from "../lib/format";
import { useRemembered } from "../lib/memory";
import { rowOrder } from "../lib/sorting";
import { ExportButton } from "./DownloadButton";
import { Formula } from "./Formula";
import { Scroll } from "./parts";

const PAGE = 100;

type Sort = { column: number; isDescending: boolean } | undefined;

/** Only one page of rows is ever in the document. `run` is where its downloads come from. */
export function DataTable(props: {
  table: Table;
  expressions?: TypedValue[];
  run?: string;
  /** An object's download has a row for each key only if it is given an order. */
  isAnObject?: boolean;
}) {
  const { table, expressions, run } = props;
  const [sort, setSort] = useRemembered<Sort>(run && `sort ${run}`, undefined);
  const [page, setPage] = useRemembered(run && `page ${run}`, 0);
  const order = useMemo(
    () => (sort ? rowOrder(table, sort.column, sort.isDescending) : [...table.rows.keys()]),
    [table, sort],
  );
  const exportOrder = sort || props.isAnObject ? order : undefined;
  const { rows } = table;
  const pages = Math.ceil(rows.length / PAGE);
  const first = page * PAGE;
  const turnTo = (wanted: number) => setPage(Math.max(0, Math.min(pages - 1, wanted)));
  const numeric = useMemo(
    () => table.columns.map((_, column) => isNumeric(table, column)),
    [table],
  );
  const align = (column: number) => (numeric[column] ? "number" : undefined);
  const visible = order.slice(first, first + PAGE).map((index) => rows[index] ?? []);
  const longest = numeric.map((is, column) =>
    is ? Math.max(...visible.map((row) => fractionOf(row[column]).length)) : 0,
  );
  /** What a cell lacks of its column's longest fraction. Drawn unseen, it lines up the points. */
  const padding = (cell: unknown, column: number) =>
    ".".padEnd(longest[column] ?? 0, "0").slice(fractionOf(cell).length, longest[column]) ||
    undefined;
  const direction = sort?.isDescending ? "descending" : "ascending";

  function sortBy(column: number) {
    const isSame = sort?.column === column;
    setSort(isSame && sort.isDescending ? undefined : { column, isDescending: isSame });
    setPage(0);
  }

  function show(cell: unknown) {
    if (cell == null) return <span class="quiet">–</span>;
    const text = cellText(cell);
    if (typeof cell === "object") return <span class="nested">{text}</span>;
    const latex = expressions?.find((expression) => expression.text === cell)?.latex;
    return latex ? <Formula latex={latex} text={text} /> : text;
  }

  return (
    <div class="stack tight">
      <Scroll label="Table" key={page}>
        <table class="data">
          <thead>
            <tr>
              {table.columns.map(({ name }, column) => (
                <th
                  scope="col"
                  class={align(column)}
                  aria-sort={sort?.column === column ? direction : undefined}
                >
                  <button type="button" title="Sort" onClick={() => sortBy(column)}>
                    {name || `Column ${column + 1}`}
                  </button>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {visible.map((row) => (
              <tr>
                {row.map((cell, column) => (
                  <td class={align(column)} data-padding={padding(cell, column)}>
                    {show(cell)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </Scroll>
      <div class="row small">
        <span class="quiet grow" aria-live="polite">
          {pages > 1
            ? `Rows ${count(first + 1)}–${count(Math.min(first + PAGE, rows.length))} of ${count(rows.length)}`
            : counted(rows.length, "row")}
        </span>
        {pages > 1 && (
          <span class="row">
            <button type="button" aria-disabled={page === 0} onClick={() => turnTo(page - 1)}>
              Previous
            </button>
            <select
              aria-label="Page"
              value={page}
              onChange={(event) => turnTo(Number(event.currentTarget.value))}
            >
              {Array.from({ length: pages }, (_, index) => (
                <option value={index}>{index + 1}</option>
              ))}
            </select>
            <button
              type="button"
              aria-disabled={page === pages - 1}
              onClick={() => turnTo(page + 1)}
            >
              Next
            </button>
          </span>
        )}
        {run && <ExportButton run={run} format="csv" order={exportOrder} />}
        {run && <ExportButton run={run} format="xlsx" order={exportOrder} />}
      </div>
    </div>
  );
}
