// A fixed program that touches what real ones will need, before their clocks start.

const vm = require("node:vm");
const { spell } = require("./channel.js");
const { check } = require("./check.js");
const { encode } = require("./encode.js");
const { withChecks } = require("./integers.js");
const { parse, withReporting } = require("./tree.js");

const SAMPLE = `
// A remark.
const share = (amount, parts = 4) => amount / parts;
function total({ rate }, hours) {
  let sum = 0;
  for (let i = 0; i < hours.length; i++) if (hours[i] > 1 && !(i % 2)) sum += rate * hours[i];
  for (const hour of hours) while (sum > 100) sum -= Math.sqrt(hour) ** 2;
  return sum ? sum : -1;
}
const sorted = [3, 4, 5].map((n) => n + 1).sort((a, b) => a - b);
[share(total({ rate: 12.5 }, sorted)), \`\${sorted}\`.replace(/,/g, "+"), 2n, new Map()];
`;

function rehearse() {
  const tree = parse(SAMPLE);
  check(tree, [], () => true);
  withChecks(withReporting(SAMPLE, tree, true));
  spell("done", { value: encode(vm.runInThisContext(`{${SAMPLE}}`)) });
}

module.exports = { rehearse };
