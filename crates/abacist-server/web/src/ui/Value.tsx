import { useMemo } from "preact/hooks";
import type { TypedValue } from "../api/types";
import { cellText, isObject, tableOf } from "../lib/cells";
import { DataTable } from "./DataTable";
import { ExportButton } from "./DownloadButton";
import { Formula } from "./Formula";
import { Scroll, Text } from "./parts";

const LONGEST_HEADLINE = 60;

const Expression = ({ value: { latex, text, approximate } }: { value: TypedValue }) => (
  <div>
    <Scroll label="Formula">
      <p class="headline">{latex ? <Formula latex={latex} text={text} /> : text}</p>
    </Scroll>
    <p class="quiet small">
      <code>{text}</code>
      {approximate != null && ` ≈ ${cellText(approximate)}`}
    </p>
  </div>
);

/** A long number's thousands are set apart by margins, so that a copy of it has only its digits. */
function Digits({ text }: { text: string }) {
  const [, whole, fraction] = text.match(/^(-?\d{5,})(\.\d+)?$/) ?? [];
  if (!whole) return text;
  return (
    <span class="digits">
      {whole.split(/\B(?=(?:\d{3})+$)/).map((group) => (
        <span>{group}</span>
      ))}
      {fraction}
    </span>
  );
}

/** A value is shown by its `text`, which has every digit. With `run`, it can be downloaded. */
export function Value(props: { value: TypedValue; run?: string; hasFormulas?: boolean }) {
  const { value, run } = props;
  const table = useMemo(() => tableOf(value), [value]);
  if (table) {
    const isAnObject = value.type !== "table" && isObject(value.value);
    return (
      <DataTable table={table} expressions={value.expressions} run={run} isAnObject={isAnObject} />
    );
  }
  if (value.type === "expression") return <Expression value={value} />;
  const isShort = value.text.length <= LONGEST_HEADLINE && !value.text.includes("\n");
  return (
    <>
      {isShort && !value.expressions ? (
        <p class={value.text.length > 16 ? "headline long" : "headline"}>
          {value.type === "text" ? value.text : <Digits text={value.text} />}
        </p>
      ) : (
        <Text label="Value" text={value.text} />
      )}
      {value.expressions?.map((inner) => (
        <Expression value={inner} />
      ))}
      {run && props.hasFormulas && (
        <div class="row small">
          <span class="quiet grow">The workbook has the data and the live formula.</span>
          <ExportButton run={run} format="xlsx" />
        </div>
      )}
    </>
  );
}
