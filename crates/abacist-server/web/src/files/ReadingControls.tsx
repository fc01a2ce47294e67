// The controls that change how files are read.
import { CONTROLS } from "../lib/flags";
import { Check, More, Select } from "../ui/parts";
import type { Attachments } from "./attachments";
import { columnTypesOf } from "./selection";

export const CHOICES = [
  {
    field: "date_order",
    flag: "--date-order",
    options: [
      ["dmy", "Day first: 31/12/2027"],
      ["mdy", "Month first: 12/31/2027"],
      ["ymd", "Year first: 27/12/31"],
    ],
  },
  {
    field: "decimal",
    flag: "--decimal",
    options: [
      ["point", "Point: 1,234.50"],
      ["comma", "Comma: 1.234,50"],
    ],
  },
  {
    field: "encoding",
    flag: "--encoding",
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

export function Choice(props: { files: Attachments; of: (typeof CHOICES)[number]; blank: string }) {
  const { field, flag, options } = props.of;
  return (
    <Select
      label={CONTROLS[flag]}
      value={props.files.selection.value.reading[field] ?? ""}
      options={[["", props.blank], ...options]}
      onChange={(value) => props.files.read({ [field]: value || undefined })}
    />
  );
}

/** The lines that have text, or `undefined` if none has. */
function linesOf(text: string) {
  const lines = text.split("\n").map((line) => line.trim());
  return lines.some(Boolean) ? lines.filter(Boolean) : undefined;
}

/** The fields send their text when the user leaves them, so a render must not overwrite it. */
export function ReadingControls({ files }: { files: Attachments }) {
  const { attachments, reading } = files.selection.value;
  const isChanged =
    Object.values(reading).some((value) => value !== undefined) ||
    Object.keys(columnTypesOf(attachments)).length > 0;
  const [sheet = "", missing = ""] = [reading.sheet?.[0], reading.missing?.join("\n")];
  return (
    <More summary="Change how the files are read">
      <div class="row bottom">
        {CHOICES.map((one) => (
          <Choice key={one.field} files={files} of={one} blank="As the file shows" />
        ))}
        <label class="field">
          {CONTROLS["--header-row"]} (0 for none)
          <input
            key={reading.header_row}
            type="number"
            min={0}
            defaultValue={reading.header_row ?? ""}
            onChange={({ currentTarget: { value } }) =>
              files.read({ header_row: value ? Number(value) : undefined })
            }
          />
        </label>
        <label class="field">
          {CONTROLS["--sheet"]}
          <input
            key={sheet}
            placeholder="All of them"
            defaultValue={sheet}
            onChange={({ currentTarget }) => files.read({ sheet: linesOf(currentTarget.value) })}
          />
        </label>
      </div>
      <label class="field">
        {CONTROLS["--missing"]} (one on each line)
        <textarea
          key={missing}
          rows={2}
          defaultValue={missing}
          onChange={({ currentTarget }) => files.read({ missing: linesOf(currentTarget.value) })}
        />
      </label>
      <div class="row loose">
        <Check
          checked={!!reading.keep_rows}
          onChange={(is) => files.read({ keep_rows: is || undefined })}
        >
          {CONTROLS["--keep-rows"]}
        </Check>
        {isChanged && (
          <button type="button" onClick={() => files.undoCorrections()}>
            Undo my changes
          </button>
        )}
      </div>
    </More>
  );
}
