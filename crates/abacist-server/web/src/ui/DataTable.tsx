import { useMemo, useState } from "preact/hooks";
import type { Table, TypedValue } from "../api/types";
import { cellText, fractionOf, isNumeric, sorted } from "../lib/cells";
import { download } from "../lib/download";
import { count, counted } from "../lib/format";
import { useAction } from "../lib/hooks";
import { Formula } from "./Formula";
import { Icon } from "./Icon";
import { Scroll } from "./parts";
import { Trouble } from "./states";

const PAGE = 100;

/** Only one page of rows is ever in the document. `run` is where its file comes from. */
export function DataTable(props: { table: Table; expressions?: TypedValue[]; run?: string }) {
  const { table, expressions, run } = props;
  const [order, setOrder] = useState<{ column: number; isDescending: boolean }>();
  const [page, setPage] = useState(0);
  const rows = useMemo(
    () => (order ? sorted(table, order.column, order.isDescending) : table.rows),
    [table, order],
  );
  const saving = useAction((format: string) =>
    download(`/v1/runs/${run}/result?format=${format}`, `result.${format}`),
  );
  const pages = Math.ceil(rows.length / PAGE);
  const first = page * PAGE;
  const turnTo = (wanted: number) => setPage(Math.max(0, Math.min(pages - 1, wanted)));
  const numeric = useMemo(
    () => table.columns.map((_, column) => isNumeric(table, column)),
    [table],
  );
  const align = (column: number) => (numeric[column] ? "number" : undefined);
  const visible = rows.slice(first, first + PAGE);
  const longest = numeric.map((is, column) =>
    is ? Math.max(...visible.map((row) => fractionOf(row[column]).length)) : 0,
  );
  /** What a cell lacks of its column's longest fraction. Drawn unseen, it lines up the points. */
  const padding = (cell: unknown, column: number) =>
    ".".padEnd(longest[column] ?? 0, "0").slice(fractionOf(cell).length, longest[column]) ||
    undefined;
  const direction = order?.isDescending ? "descending" : "ascending";

  function sortBy(column: number) {
    const isSame = order?.column === column;
    setOrder(isSame && order.isDescending ? undefined : { column, isDescending: isSame });
    setPage(0);
  }

  function show(cell: unknown) {
    if (cell == null) return <span class="quiet">–</span>;
    const text = cellText(cell);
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
                  aria-sort={order?.column === column ? direction : undefined}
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
        {run && (
          <span class="row">
            <button type="button" aria-label="Download CSV" onClick={() => saving.start("csv")}>
              <Icon name="download" /> CSV
            </button>
            <button type="button" aria-label="Download Excel" onClick={() => saving.start("xlsx")}>
              <Icon name="download" /> Excel
            </button>
          </span>
        )}
      </div>
      <Trouble problem={saving.problem} />
    </div>
  );
}
