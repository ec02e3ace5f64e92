/**
 * How much of a 30-step assignment's input is billed as cached, on each API. The runtime is the real one, and the
 * endpoints are the tests' stand-ins, which follow each vendor's caching rules. Exits with 1 below the target.
 *
 *   npm run build && node bench/caching.js
 */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { defineLoop, openRuntime } from '../dist/index.js';
import { callTool, finalAnswer } from '../dist/testing/index.js';
import { APIS, startVendor, VENDOR_KEY } from '../test/support/vendors/server.js';

const STEPS = 30;
const TARGET = 0.85;
const PRICE = { input: 3, output: 15, cached_input: 0.3, cache_write: 3.75 };
/** `tokens` is about how many each tool result has. Some Claude models cache no prefix under 4,096 tokens. */
const CASES = [1000, 200].flatMap((tokens) => [
  ...APIS.map((api) => ({ api, tokens, least: 1024, target: TARGET })),
  { api: 'anthropic', tokens, least: 4096, target: 0 },
]);

function model({ messages }) {
  const step = messages.filter(({ role }) => role === 'assistant').length + 1;
  return step < STEPS
    ? { ...callTool('read_page', { page: step }), content: `Next is page ${step}.` }
    : finalAnswer('Read.');
}

const readPage = (tokens) => ({
  name: 'read_page',
  description: 'Read one page of the report.',
  effect: 'read',
  parameters: { type: 'object', properties: { page: { type: 'integer' } }, required: ['page'] },
  run: ({ page }) =>
    Array.from({ length: tokens / 2 }, (_, n) => (page * 1e6 + n * 7919).toString(36).padStart(7, 'w')).join(' '),
});

async function measure(runtime, { api, tokens, least }) {
  const server = Object.assign(await startVendor(api, model), { leastCachedTokens: least });
  const loop = defineLoop({
    name: `${api}-${tokens}-${least}`,
    models: { main: { ...server.settings, price: PRICE } },
    tools: [readPage(tokens)],
    roles: [{ name: 'reader', model: 'main', tools: ['read_page'] }],
    loop: { type: 'pipeline' },
  });
  const { status, usage } = await runtime.run(loop, { goal: 'Read the report.' });
  await server.close();
  if (status !== 'succeeded' || usage.model_calls !== STEPS) throw new Error(`${api}: ${status} ${server.refusals}`);
  return usage;
}

process.env.VENDOR_KEY = VENDOR_KEY;
const data = mkdtempSync(join(tmpdir(), 'loopwright-caching-'));
const runtime = await openRuntime({ data });
const printRow = (...cells) => console.log(`| ${cells.join(' | ')} |`);
printRow('API', 'Shortest cached prefix', 'Tokens a result', 'Input tokens', 'Cached', 'Cost', 'Cost with no cache');
for (const each of CASES) {
  const { input_tokens, output_tokens, cached_tokens = 0, cost } = await measure(runtime, each);
  const share = cached_tokens / input_tokens;
  const uncached = (input_tokens * PRICE.input + output_tokens * PRICE.output) / 1e6;
  printRow(
    each.api,
    each.least,
    each.tokens,
    input_tokens,
    `${(share * 100).toFixed(1)}%`,
    cost.toFixed(3),
    uncached.toFixed(3),
  );
  if (share < each.target) process.exitCode = 1;
}
await runtime.close();
rmSync(data, { recursive: true });
