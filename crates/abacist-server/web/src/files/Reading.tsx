// The files of a form, and how they will be read.
import type { ComponentChildren } from "preact";
import { counted, dotted, size } from "../lib/format";
import { Icon } from "../ui/Icon";
import { Busy, Trouble } from "../ui/states";
import type { Attachments } from "./attachments";
import { Inspection } from "./Inspection";
import { ReadingControls } from "./ReadingControls";
import { ReadingProblem } from "./ReadingProblem";
import { type Attachment, isDatabaseFile } from "./selection";

/** `children` is its button. */
export function Chip({ of, children }: { of: Attachment; children: ComponentChildren }) {
  const { name, isFolder, uploads, bytes } = of;
  return (
    <li class="chip">
      <Icon name={isFolder ? "folder" : "file"} /> <strong>{name}</strong>{" "}
      <span class="quiet">
        {dotted(isFolder && counted(Object.keys(uploads).length, "file"), size(bytes))}
      </span>
      {children}
    </li>
  );
}

export function Reading({ files }: { files: Attachments }) {
  const { attachments, database } = files.selection.value;
  const inspection = files.inspection.value;
  if (!attachments.length && !database && !files.isBusy.value && !files.refusal.value) return null;
  return (
    <div class="reading stack tight small">
      <ul class="row bare">
        {attachments.map((attachment) => (
          <Chip key={attachment.name} of={attachment}>
            <button
              type="button"
              class="plain"
              aria-label={`Remove ${attachment.name}`}
              onClick={() => files.remove(attachment.name)}
            >
              <Icon name="cross" />
            </button>
          </Chip>
        ))}
      </ul>
      {files.isBusy.value && <Busy>{files.progress.value || "Reading the data…"}</Busy>}
      <Trouble problem={files.refusal.value} />
      <ReadingProblem files={files} />
      {inspection && <Inspection of={inspection} files={files} />}
      {!attachments.every(isDatabaseFile) && <ReadingControls files={files} />}
    </div>
  );
}
