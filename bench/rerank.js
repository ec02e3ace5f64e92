/**
 * What a cross-encoder would add to memory search on LoCoMo, and what it would cost.
 * Usage: node bench/rerank.js FOLDER [N], with the folder that `memory.js` takes. With N, only every Nth query is asked.
 */
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { AutoTokenizer, env } from '@xenova/transformers';
import onnx from 'onnxruntime-node';
import { openRuntime } from '../dist/index.js';
import { locateModel } from '../dist/runtime/effects/memory/embedder/files.js';
import { locomo, mean } from './memory-sets.js';

const DEPTHS = [20, 50];
const TOP = 10;
const every = Number(process.argv[3] ?? 1);

const { folder, weights } = await locateModel('cross-encoder/ms-marco-MiniLM-L6-v2', console.error);
Object.assign(env, { allowRemoteModels: false, localModelPath: dirname(folder) });
const tokenizer = await AutoTokenizer.from_pretrained(basename(folder));
const session = await onnx.InferenceSession.create(readFileSync(weights), { intraOpNumThreads: 1 });

async function relevance(query, text) {
  const { input_ids, attention_mask } = tokenizer(query, { text_pair: text, truncation: true });
  const second = input_ids.data.indexOf(BigInt(tokenizer.sep_token_id));
  const tensor = (data) => new onnx.Tensor('int64', data, input_ids.dims);
  const { logits } = await session.run({
    input_ids: tensor(input_ids.data),
    attention_mask: tensor(attention_mask.data),
    token_type_ids: tensor(input_ids.data.map((_, at) => BigInt(at > second))),
  });
  return logits.data[0];
}

const data = mkdtempSync(join(tmpdir(), 'loopwright-bench-'));
const { memory, close } = await openRuntime({ data });
const rows = [];
let [pairs, cpuMs] = [0, 0];
for (const [at, { passages, queries }] of locomo(process.argv[2]).entries()) {
  const scope = `locomo${at}`;
  await memory.add(
    passages.map(({ id, text }) => ({ text, source: id })),
    { scope },
  );
  for (const { text, score } of queries.filter((_, place) => place % every === 0)) {
    const found = await memory.search(text, { scope, limit: DEPTHS.at(-1) });
    const before = process.cpuUsage();
    for (const entry of found) entry.relevance = await relevance(text, entry.text);
    const { user, system } = process.cpuUsage(before);
    [pairs, cpuMs] = [pairs + found.length, cpuMs + (user + system) / 1000];
    const reranked = (depth) => found.slice(0, depth).sort((a, b) => b.relevance - a.relevance);
    rows.push([found, ...DEPTHS.map(reranked)].map((list) => score(list.slice(0, TOP).map(({ source }) => source))));
  }
}
await close();
rmSync(data, { recursive: true });

/** Half the width of the 95% interval of a mean. */
function margin(values) {
  const average = mean(values);
  return 1.96 * Math.sqrt(mean(values.map((value) => (value - average) ** 2)) / (values.length - 1));
}

console.log(`| Reranked | recall@10 of ${rows.length} queries | Gain | CPU time a query |\n|---|---|---|---|`);
for (const [column, depth] of [0, ...DEPTHS].entries()) {
  const [scores, gains] = [rows.map((row) => row[column]), rows.map((row) => row[column] - row[0])];
  const cells = [scores, gains].map((values) => `${mean(values).toFixed(3)} ± ${margin(values).toFixed(3)}`);
  console.log(`| ${depth} | ${cells.join(' | ')} | ${Math.round((depth * cpuMs) / pairs)} ms |`);
}
