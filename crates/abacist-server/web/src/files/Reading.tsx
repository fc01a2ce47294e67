// How files were read, and the controls that change it.
import type { Schemas } from "../api/types";
import { capital, count, counted, dotted, size } from "../lib/format";
import { Icon } from "../ui/Icon";
import { Check, Grid, More, Select } from "../ui/parts";
import { Busy, Trouble } from "../ui/states";
import type { Attachments } from "./attachments";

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
const CHOICES = [
  {
    field: "date_order",
    flag: "--date-order",
    label: "Order of dates",
    options: [
      ["dmy", "Day first: 31/12/2027"],
      ["mdy", "Month first: 12/31/2027"],
      ["ymd", "Year first: 27/12/31"],
    ],
  },
  {
    field: "decimal",
    flag: "--decimal",
    label: "Decimal mark",
    options: [
      ["point", "Point: 1,234.50"],
      ["comma", "Comma: 1.234,50"],
    ],
  },
  {
    field: "encoding",
    flag: "--encoding",
    label: "Encoding",
    options: [
      ["utf-8", "UTF-8"],
      ["utf-16le", "UTF-16"],
      ["windows-1252", "Western European"],
      ["windows-1250", "Central European"],
      ["windows-1251", "Cyrillic"],
      ["windows-1253", "Greek"],
      ["windows-1254", "Turkish"],
      ["windows-1255", "Hebrew"],
      ["windows-1256", "Arabic"],
      ["windows-1257", "Baltic"],
      ["windows-1258", "Vietnamese"],
      ["windows-874", "Thai"],
      ["macintosh", "Mac Roman"],
      ["shift_jis", "Japanese"],
      ["gb18030", "Simplified Chinese"],
      ["big5", "Traditional Chinese"],
      ["euc-kr", "Korean"],
    ],
  },
] as const;

const contents = ({ range, values, has_more_values }: Schemas["Column"]) =>
  range
    ? range.join(" to ")
    : values.slice(0, 5).join(", ") + (has_more_values || values.length > 5 ? ", …" : "");

function Columns({ table, files }: { table: Schemas["Table"]; files?: Attachments }) {
  const typeOf = ({ name, type }: Schemas["Column"]) =>
    files && TYPES.includes(type) ? (
      <select
        aria-label={`Type of ${name}`}
        value={files.reading.value.column_type?.[name] ?? type}
        onChange={({ currentTarget: { value } }) =>
          files.read({ column_type: { ...files.reading.value.column_type, [name]: value } })
        }
      >
        {TYPES.map((one) => (
          <option key={one}>{one}</option>
        ))}
      </select>
    ) : (
      type
    );
  return (
    <>
      <Grid
        label={`Columns of ${table.name}`}
        head={["Column", "Type", "Holds", "Missing"]}
        rows={table.columns.map((column) => [
          column.unit ? `${column.name} (${column.unit})` : column.name,
          typeOf(column),
          contents(column),
          count(column.nulls),
        ])}
      />
      {table.notes.map((note) => (
        <p class="quiet">{capital(note)}</p>
      ))}
    </>
  );
}

const outline = ({ name, rows, columns }: Schemas["Table"]) =>
  `Table ${name}: ${rows == null ? "" : `${counted(rows, "row")}, `}${counted(columns.length, "column")}`;

/** With `files`, each table is open and a column's type can be changed. */
export const Inspection = ({ of, files }: { of: Schemas["Inspection"]; files?: Attachments }) => (
  <>
    {of.files.map((source) => (
      <div key={source.origin} class="stack tight">
        <p class="quiet">
          {source.origin} was read as {source.format}.
          {source.tables.length === 0 && " A program gets the whole file."}
        </p>
        {source.tables.map((table) => (
          <details key={table.name} open={source.tables.length === 1}>
            <summary>{outline(table)}</summary>
            <div class="stack tight">
              <Columns table={table} files={files} />
            </div>
          </details>
        ))}
        {source.side_tables?.map((table) => (
          <More key={table.name} summary={dotted("Set apart", outline(table))}>
            <Columns table={table} />
          </More>
        ))}
      </div>
    ))}
    {of.database?.tables.map((table) => (
      <More key={table.name} summary={dotted(of.database?.engine, outline(table))}>
        <Columns table={table} />
      </More>
    ))}
  </>
);

export function Reading({ files }: { files: Attachments }) {
  const [uploads, reading] = [files.uploads.value, files.reading.value];
  const [inspection, problem] = [files.inspection.value, files.problem.value];
  if (!uploads.length && !files.isBusy.value && !files.refusal.value) return null;
  const asked = CHOICES.filter(({ flag }) => problem?.hint?.includes(flag));
  const isChanged = Object.values(reading).some((value) => value !== undefined);
  const choice = ({ field, label, options }: (typeof CHOICES)[number]) => (
    <Select
      key={field}
      label={label}
      value={reading[field] ?? ""}
      options={[
        ["", asked.some((one) => one.field === field) ? "Choose…" : "As the file shows"],
        ...options,
      ]}
      onChange={(value) => files.read({ [field]: value || undefined })}
    />
  );
  return (
    <div class="reading stack tight small">
      <ul class="row bare">
        {uploads.map(({ id, name, bytes }) => (
          <li key={id} class="chip">
            <Icon name="file" /> <strong>{name}</strong> <span class="quiet">{size(bytes)}</span>
            <button
              type="button"
              class="plain"
              aria-label={`Remove ${name}`}
              onClick={() => files.remove(id)}
            >
              <Icon name="cross" />
            </button>
          </li>
        ))}
      </ul>
      {files.isBusy.value && <Busy>Reading the files…</Busy>}
      <Trouble problem={files.refusal.value} />
      {problem && asked.length > 0 ? (
        <div class="note unsure" role="alert">
          <strong>{problem.message}</strong>
          <p>Say which it is.</p>
          <div class="row">{asked.map(choice)}</div>
        </div>
      ) : (
        <Trouble
          problem={
            problem && { ...problem, hint: problem.hint ?? "Change how it is read, or remove it." }
          }
        />
      )}
      {inspection && <Inspection of={inspection} files={files} />}
      {uploads.length > 0 && (
        <More summary="Change how the files are read">
          <div class="row bottom">
            {CHOICES.filter((one) => !asked.includes(one)).map(choice)}
            <label class="field">
              Header's row (0 for none)
              <input
                type="number"
                min={0}
                value={reading.header_row ?? ""}
                onChange={({ currentTarget: { value } }) =>
                  files.read({ header_row: value ? Number(value) : undefined })
                }
              />
            </label>
            <Check
              checked={!!reading.keep_rows}
              onChange={(is) => files.read({ keep_rows: is || undefined })}
            >
              Keep totals and remarks
            </Check>
            {isChanged && (
              <button type="button" onClick={() => files.reset()}>
                Undo my changes
              </button>
            )}
          </div>
        </More>
      )}
    </div>
  );
}
