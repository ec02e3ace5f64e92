/**
 * How many real models' replies are accepted as an answer at the first ask.
 * Usage: node bench/outputguard.js FOLDER, where FOLDER holds outputs.jsonl from ndcorder/outputguard.
 */
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { parseJson } from '../dist/protocol/json.js';
import { schemaProblem } from '../dist/protocol/json-schema.js';
import { openModelClient } from '../dist/runtime/effects/model/open.js';

const file = join(process.argv[2] ?? '', 'outputs.jsonl');
if (!existsSync(file)) {
  console.log('Skipped: give the folder that holds outputs.jsonl from ndcorder/outputguard.');
  process.exit(0);
}
const cases = readFileSync(file, 'utf8').trim().split('\n').map(parseJson);

/** The recorded reply stands in for the model. */
async function actionFor({ raw, prompt, schema }, mode) {
  const models = new Map([['recorded', { call: () => ({ content: raw }), mode, params: {} }]]);
  const mind = openModelClient({ models, env: {}, secrets: [] }, { log: console });
  const { payload } = await mind.think({
    model: 'recorded',
    conversation: { system: '', brief: prompt, turns: [], answer: schema, handoff: [] },
    tools: [],
    signal: new AbortController().signal,
  });
  return payload;
}

const plain = cases.filter(({ raw }) => parseJson(raw) !== undefined);
const fitting = plain.filter(({ raw, schema }) => schemaProblem(schema, parseJson(raw)) === undefined);
console.log(`${cases.length} replies: ${plain.length} are JSON as they stand, and ${fitting.length} of those fit`);

for (const mode of ['tools', 'json']) {
  const results = await Promise.all(cases.map(async (one) => ({ one, ...(await actionFor(one, mode)) })));
  const rejected = results.filter(({ action }) => action !== 'final_answer');
  const altered = results.filter(
    ({ one, answer }) => fitting.includes(one) && !isDeepStrictEqual(answer, parseJson(one.raw)),
  );
  console.log(`\n${mode} mode: ${cases.length - rejected.length} accepted; ${altered.length} that fitted were altered`);
  for (const { one, problem, reason } of rejected) console.log(`  ${one.id}: ${problem ?? reason}`);
}
