import { useEffect, useRef, useState } from "preact/hooks";
import { Icon } from "../ui/Icon";
import type { Attachments } from "./attachments";

/** A button, and the whole window as a place to drop files. */
export function FilePicker({ into }: { into: Attachments }) {
  const input = useRef<HTMLInputElement>(null);
  const [isOver, setIsOver] = useState(false);
  useEffect(() => {
    const listening = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const) {
      const handle = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        setIsOver(type === "dragover" || (type === "dragleave" && event.relatedTarget !== null));
        if (type === "drop") into.add([...event.dataTransfer.files]);
      };
      addEventListener(type, handle, { signal: listening.signal });
    }
    return () => listening.abort();
  }, [into]);
  return (
    <>
      <button type="button" onClick={() => input.current?.click()}>
        <Icon name="plus" /> Add files
      </button>
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => {
          into.add([...(currentTarget.files ?? [])]);
          currentTarget.value = "";
        }}
      />
      {isOver && <div class="drop">Drop to add the files</div>}
    </>
  );
}
