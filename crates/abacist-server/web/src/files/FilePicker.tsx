import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { about } from "../api/server";
import { Icon } from "../ui/Icon";
import type { Attachments } from "./attachments";
import { dropped, pickedFile, pickedFolder } from "./picked";

/** A button that opens the browser's chooser of files, or of a folder. */
function Chooser(props: { isForAFolder?: boolean; onChoose(files: File[]): void }) {
  const { isForAFolder = false } = props;
  const input = useRef<HTMLInputElement>(null);
  function open() {
    if (!input.current) return;
    input.current.webkitdirectory = isForAFolder;
    input.current.click();
  }
  return (
    <>
      <button type="button" onClick={open}>
        <Icon name={isForAFolder ? "folder" : "plus"} />{" "}
        {isForAFolder ? "Add a folder" : "Add files"}
      </button>
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => {
          props.onChoose([...(currentTarget.files ?? [])]);
          currentTarget.value = "";
        }}
      />
    </>
  );
}

/** Two buttons, and the whole window as a place to drop files and folders. */
export function FilePicker({ into }: { into: Attachments }) {
  const [isOver, setIsOver] = useState(false);
  useLayoutEffect(() => {
    const listening = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const) {
      const handle = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        setIsOver(type === "dragover" || (type === "dragleave" && event.relatedTarget !== null));
        if (type === "drop") into.add(dropped(event.dataTransfer));
      };
      addEventListener(type, handle, { signal: listening.signal });
    }
    return () => listening.abort();
  }, [into]);
  return (
    <>
      <Chooser onChoose={(files) => into.add(files.map(pickedFile))} />
      <Chooser isForAFolder onChoose={(files) => into.add([pickedFolder(files)])} />
      {isOver && <div class="drop">Drop to add the files or the folder</div>}
    </>
  );
}

/** The databases that the server offers to this token, if there are any. */
export function DatabasePicker({ into, onChoose }: { into: Attachments; onChoose?(): void }) {
  const offered = about.value?.rights.offer?.databases ?? [];
  if (offered.length === 0) return null;
  return (
    <select
      aria-label="Database"
      value={into.selection.value.database ?? ""}
      onChange={({ currentTarget }) => {
        into.chooseDatabase(currentTarget.value || undefined);
        onChoose?.();
      }}
    >
      <option value="">No database</option>
      {offered.map((name) => (
        <option key={name} value={name}>
          Database: {name}
        </option>
      ))}
    </select>
  );
}
