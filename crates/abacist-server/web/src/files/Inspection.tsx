// How files and databases were read: their tables, columns and types.
import type { Schemas } from "../api/types";
import { withControls } from "../lib/flags";
import { count, counted, dotted, pageRange, sentence } from "../lib/format";
import { Grid, More } from "../ui/parts";
import type { Attachments } from "./attachments";
import { columnTypesOf } from "./selection";

const TYPES = [
  "integer",
  "decimal",
  "number",
  "boolean",
  "date",
  "datetime",
  "time",
  "duration",
  "text",
];

/** With these, a column's type can be changed. */
interface Editable {
  files: Attachments;
  source: Schemas["Source"];
}

const contents = ({ range, values, has_more_values }: Schemas["Column"]) =>
  range
    ? range.join(" to ")
    : values.slice(0, 5).join(", ") + (has_more_values || values.length > 5 ? ", …" : "");

const Notes = ({ of = [] }: { of?: string[] }) =>
  of.map((note) => <p class="quiet">{sentence(withControls(note))}</p>);

function TypeChooser({ files, source, column }: Editable & { column: Schemas["Column"] }) {
  const key = `${source.name}.${column.name}`;
  return (
    <select
      aria-label={`Type of ${column.name}`}
      value={columnTypesOf(files.selection.value.attachments)[key] ?? column.type}
      onChange={({ currentTarget }) => files.setColumnType(key, currentTarget.value, source)}
    >
      {TYPES.map((type) => (
        <option key={type}>{type}</option>
      ))}
    </select>
  );
}

const Columns = ({ table, editable }: { table: Schemas["Table"]; editable?: Editable }) => (
  <>
    <Grid
      label={`Columns of ${table.name}`}
      head={["Column", "Type", "Holds", "Missing"]}
      rows={table.columns.map((column) => [
        column.unit ? `${column.name} (${column.unit})` : column.name,
        editable && TYPES.includes(column.type) ? (
          <TypeChooser {...editable} column={column} />
        ) : (
          column.type
        ),
        contents(column),
        count(column.nulls),
      ])}
    />
    <Notes of={table.notes} />
  </>
);

function outline({ name, rows, columns, pages }: Schemas["Table"]) {
  const facts = [
    rows != null && counted(rows, "row"),
    counted(columns.length, "column"),
    pageRange(pages ?? []),
  ];
  return `Table ${name}: ${facts.filter(Boolean).join(", ")}`;
}

const Source = ({ source, files }: { source: Schemas["Source"]; files?: Attachments }) => (
  <div class="stack tight">
    <p class="quiet">
      <strong>{source.origin}</strong> was read as {source.format}.
      {source.tables.length === 0 && source.file && " A program gets the whole file."}
    </p>
    <Notes of={source.notes} />
    {!!source.members?.length && (
      <More summary={`Its ${counted(source.members.length, "file")}`}>
        <p>{source.members.map(({ name }) => name).join(", ")}</p>
      </More>
    )}
    {source.tables.map((table) => (
      <details key={table.name} open={source.tables.length === 1}>
        <summary>{outline(table)}</summary>
        <div class="stack tight">
          <Columns table={table} editable={files && { files, source }} />
        </div>
      </details>
    ))}
    {source.side_tables?.map((table) => (
      <More key={table.name} summary={dotted("Set apart", outline(table))}>
        <Columns table={table} />
      </More>
    ))}
  </div>
);

/** With `files`, a column's type can be changed. */
export const Inspection = ({ of, files }: { of: Schemas["Inspection"]; files?: Attachments }) => (
  <>
    {of.files.map((source) => (
      <Source key={source.origin} source={source} files={files} />
    ))}
    {of.database && (
      <More summary={dotted(of.database.engine, counted(of.database.tables.length, "table"))}>
        <Notes of={of.database.notes} />
        {of.database.tables.map((table) => (
          <More key={table.name} summary={outline(table)}>
            <Columns table={table} />
          </More>
        ))}
      </More>
    )}
  </>
);
