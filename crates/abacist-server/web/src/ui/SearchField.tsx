import { useEffect, useRef, useState } from "preact/hooks";

const PAUSE_MS = 200;

/** It searches when the typing pauses. `value` is the search that is in force. */
export function SearchField(props: {
  value: string;
  placeholder: string;
  onSearch(text: string): void;
}) {
  const [text, setText] = useState(props.value);
  const searched = useRef(props.value);
  // Back or a link has changed the search. The field's own search must not undo later typing.
  useEffect(() => {
    if (props.value !== searched.current) setText(props.value);
    searched.current = props.value;
  }, [props.value]);
  useEffect(() => {
    if (text === searched.current) return;
    const timer = setTimeout(() => {
      searched.current = text;
      props.onSearch(text);
    }, PAUSE_MS);
    return () => clearTimeout(timer);
  }, [text, props.onSearch]);
  return (
    <label class="field search">
      Search
      <input
        type="search"
        placeholder={props.placeholder}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
    </label>
  );
}
