import Prism from "prismjs/components/prism-core";
import "prismjs/components/prism-clike";
import "prismjs/components/prism-bash";
import "prismjs/components/prism-c";
import "prismjs/components/prism-cpp";
import "prismjs/components/prism-excel-formula";
import "prismjs/components/prism-javascript";
import "prismjs/components/prism-julia";
import "prismjs/components/prism-powershell";
import "prismjs/components/prism-python";
import "prismjs/components/prism-sql";

Prism.manual = true;

/** Some grammars take quadratic time, so a longer text stays plain. */
const MOST_HIGHLIGHTED = 20_000;

export interface Piece {
  text: string;
  kind?: string;
}

function* pieces(stream: Prism.TokenStream, kind?: string): Generator<Piece> {
  if (typeof stream === "string") yield { text: stream, kind };
  else if (Array.isArray(stream)) for (const token of stream) yield* pieces(token, kind);
  else yield* pieces(stream.content, [stream.alias ?? stream.type].flat()[0]);
}

/** Each line's tokens. They become elements, and never markup. */
export function highlight(source: string, language: string): Piece[][] {
  const grammar = Prism.languages[language === "formula" ? "excel-formula" : language];
  const isPlain = typeof grammar !== "object" || source.length > MOST_HIGHLIGHTED;
  const lines: Piece[][] = [[]];
  for (const { text, kind } of pieces(isPlain ? source : Prism.tokenize(source, grammar))) {
    text.split("\n").forEach((part, index) => {
      if (index > 0) lines.push([]);
      if (part) lines.at(-1)?.push({ text: part, kind });
    });
  }
  return lines;
}
