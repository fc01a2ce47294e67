// The server words its messages for the command line. These tables reword them for the page.

/** The label of the control that does what each flag does. */
export const CONTROLS = {
  "--column-type": "Type",
  "--date-order": "Order of dates",
  "--decimal": "Decimal mark",
  "--encoding": "Encoding",
  "--header-row": "Header row",
  "--keep-rows": "Keep totals and remarks",
  "--missing": "Cells that count as missing",
  "--sheet": "Sheet",
  "--db": "Database",
  "-f": "Add files",
  "--allow-write": "Let it propose changes to the database",
  "--glossary": "Notes for this conversation",
  "--model": "Model",
  "--mount": "Server's folder",
  "--private": "Keep my data's values from the model",
  "--samples": "Programs that vote",
  "--set": "Parameters",
};

/** Phrases that need more than a label in their flag's place. The last few have no control. */
const PHRASES: [RegExp, string][] = [
  [
    /mend the cell, or leave out --column-type/,
    "choose another type, or count that cell as missing",
  ],
  [/pass --column-type (".*")=(\w+)/, "read $1 as $2"],
  [/--column-type .+=date\b/, "the --column-type date"],
  [/pass (--date-order|--decimal) \w+ or \1 \w+/, "choose the $1"],
  [/, as in --encoding .*/, " with --encoding"],
  [/name one, as in -f \S+/, "rename one of them, and add it again"],
  [/pass -f (\S+)=PATH/, "add a file or a folder for $1"],
  [/give one with --db or -f/, "add such a file, or choose a database, first"],
  [/a database, from --db/, "a database: choose one, or add its file"],
  [/(, or)? (pass )?--fresh [^.]*\.?$/, ""],
  [/\bpass (?=--)/g, "use "],
  [/--(allow-host|policy) \S+( as well)? allows it/, "the server's operator can allow it"],
  [/ with --allow-host/, ""],
  [/raise the limit with --timeout/, "ask the server's operator for a longer time limit"],
  [/raise --max-tokens or --max-cost/, "ask the server's operator for a larger budget"],
];

/** A flag, or a quotation: that is the user's own text, and stays as it is. */
const FLAG_OR_QUOTATION = /"(?:[^"\\]|\\.)*"|(?<![\w-])(?:--[a-z-]+|-f\b)/g;

export function withControls(message: string) {
  let text = message;
  for (const [phrase, reworded] of PHRASES) text = text.replace(phrase, reworded);
  return text.replace(FLAG_OR_QUOTATION, (found) =>
    Object.hasOwn(CONTROLS, found) ? `“${CONTROLS[found as keyof typeof CONTROLS]}”` : found,
  );
}
