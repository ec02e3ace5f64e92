/** Runs the tests in LOOP_INPUT against the code in the answer on standard input. Exits 1 at the first that fails. */
const { readFileSync } = require('node:fs');
const { runInThisContext } = require('node:vm');

const { declaration, test } = JSON.parse(process.env.LOOP_INPUT);
const answer = readFileSync(0, 'utf8');
const code = /```\w*\n([\s\S]*?)(?:```|$)/.exec(answer)?.[1] ?? answer;
const [, name] = [...declaration.matchAll(/^(?:const|function) (\w+)/gm)].at(-1);
const isWhole = new RegExp(`(?:const|let|var|function) +${name}\\b`).test(code);

let asserted = 0;
const quiet = {
  log() {},
  assert(holds) {
    asserted += 1;
    if (!holds) throw new Error(`Assertion ${asserted} of these tests is false:\n${test}`);
  },
};
try {
  const source = `(console, require) => {\n${isWhole ? '' : declaration}${code}\n;{\n${test}\n}\n}`;
  runInThisContext(source)(quiet, require);
  if (asserted === 0 && test.includes('console.assert')) throw new Error('The tests did not run.');
} catch (error) {
  console.error(String(error));
  process.exit(1);
}
