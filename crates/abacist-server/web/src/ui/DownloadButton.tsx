import type { ComponentChildren } from "preact";
import { download } from "../lib/download";
import { useAction } from "../lib/hooks";
import { Icon } from "./Icon";
import { Trouble } from "./states";

/** A button in a row. A link would not do, since a download needs the token. */
export function DownloadButton(props: {
  /** What it is, for a screen reader. */
  what: string;
  path: string;
  fileName: string;
  /** With this, the request is a POST. */
  body?: object;
  children: ComponentChildren;
}) {
  const { problem, isBusy, start } = useAction(() =>
    download(props.path, props.fileName, props.body),
  );
  return (
    <>
      <button
        type="button"
        aria-label={`Download ${props.what}`}
        aria-disabled={isBusy}
        onClick={() => start()}
      >
        <Icon name="download" /> {props.children}
      </button>
      {problem && (
        <div class="below">
          <Trouble problem={problem} />
        </div>
      )}
    </>
  );
}

/** `of` is the API's path of a run or a session. */
export const ReportButton = ({ of }: { of: string }) => (
  <DownloadButton what="the report" path={`${of}/report`} fileName="report.html">
    Report
  </DownloadButton>
);

/** `order` has the index of each row. Without it, a formula's workbook has live formulas. */
export const ExportButton = (props: { run: string; format: "csv" | "xlsx"; order?: number[] }) => {
  const { run, format, order } = props;
  const label = format === "csv" ? "CSV" : "Excel";
  return (
    <DownloadButton
      what={label}
      path={`/v1/runs/${run}/result`}
      fileName={`result.${format}`}
      body={{ format, order }}
    >
      {label}
    </DownloadButton>
  );
};
