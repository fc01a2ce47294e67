import { pickedFile } from "../../files/picked";
import type { Conversation } from "./conversation";
import type { Options } from "./saved";
import orders from "./orders.csv";

interface Example {
  kind: string;
  question: string;
  file?: File;
  options?: Options;
}

/** These must be easy enough for the smallest local model. */
const EXAMPLES: Example[] = [
  {
    kind: "A word problem",
    question: "A bakery sells 140 loaves a day at $3.25 each. How much does it earn in 6 days?",
  },
  { kind: "A date", question: "What day of the week will it be 100 days from now?" },
  {
    kind: "With the file orders.csv",
    question: "What is the sum of quantity by product?",
    file: new File([orders], "orders.csv"),
  },
  {
    kind: "Three programs vote",
    question: "A train travels 84 km each hour. How far does it travel in 7 hours?",
    options: { samples: 3 },
  },
];

export function Examples({ conversation }: { conversation: Conversation }) {
  function start({ question, file, options }: Example) {
    if (file) conversation.files.add([pickedFile(file)]);
    conversation.ask(question, options);
  }
  return (
    <section class="stack tight">
      <h2 class="label">Or try one</h2>
      <ul class="examples bare">
        {EXAMPLES.map((example) => (
          <li key={example.kind}>
            <button type="button" onClick={() => start(example)}>
              <span class="kind">{example.kind}</span>
              {example.question}
            </button>
          </li>
        ))}
      </ul>
    </section>
  );
}
