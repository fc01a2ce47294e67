import { diffArrays } from "diff";
import { useMemo } from "preact/hooks";
import type { Program, Schemas } from "../api/types";
import { highlight, type Piece } from "../lib/highlight";
import { Scroll } from "./parts";

/** Longer values would squeeze the program, so they go under their lines. */
const LONGEST_BESIDE = 36;

const Tokens = ({ line = [] }: { line?: Piece[] }) => (
  <code>
    {line.map(({ text, kind }) => (kind ? <span class={`is-${kind}`}>{text}</span> : text))}
  </code>
);

/** A program, with each step's value beside its line. */
export function Code(props: {
  program: Program;
  workings?: Schemas["Working"][];
  failedLine?: number | null;
}) {
  const { program, workings = [], failedLine } = props;
  const lines = useMemo(
    () => highlight(program.source.trimEnd(), program.language),
    [program.source, program.language],
  );
  const fit = workings.every(({ name, text }) => name.length + text.length <= LONGEST_BESIDE);
  return (
    <Scroll label="Program">
      <div class={workings.length && fit ? "code worked" : "code"}>
        {lines.map((line, index) => (
          <div class={index + 1 === failedLine ? "line failed" : "line"} data-mark={index + 1}>
            <Tokens line={line} />
            {workings.length > 0 && (
              <div class="workings">
                {workings
                  .filter((working) => working.line === index + 1)
                  .map(({ name, text }) => (
                    <samp>
                      {name && `${name} = `}
                      <b>{text}</b>
                    </samp>
                  ))}
              </div>
            )}
          </div>
        ))}
      </div>
    </Scroll>
  );
}

function changes(before: Program, after: Program) {
  const [old, now] = [before.source.trimEnd(), after.source.trimEnd()];
  const [oldLines, newLines] = [highlight(old, before.language), highlight(now, after.language)];
  return diffArrays(old.split("\n"), now.split("\n")).flatMap(({ added, removed, count }) => {
    const gone = added ? [] : oldLines.splice(0, count);
    const lines = removed ? gone : newLines.splice(0, count);
    return lines.map((line) => ({ line, added, removed }));
  });
}

export function Diff({ before, after }: { before: Program; after: Program }) {
  const lines = useMemo(() => changes(before, after), [before, after]);
  return (
    <Scroll label="What the repair changed">
      <div class="code">
        {lines.map(({ line, added, removed }) => {
          const Line = added ? "ins" : removed ? "del" : "div";
          return (
            <Line class="line" data-mark={added ? "+" : removed ? "−" : ""}>
              <Tokens line={line} />
            </Line>
          );
        })}
      </div>
    </Scroll>
  );
}
