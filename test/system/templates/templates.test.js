import { once } from 'node:events';
import { appendFileSync, chmodSync, cpSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { loadLoop } from '../../../src/index.ts';
import { callTool, callTools, finalAnswer, scriptedModel } from '../../../src/testing/index.ts';
import { always, dispatch, fenced, move, PASS, rejection, write } from '../../actors/supervisor/flow/harness.js';
import { startModelServer } from '../../support/model-server.js';
import { onBothBuses, tempFolder, textOf } from '../../support/runtime.js';

const SHIPPING = `const RATES = {
  domestic: { base: 490, step: 60, express: 2, freeFrom: 5000 },
  europe: { base: 990, step: 150, express: 2, freeFrom: 12000 },
  world: { base: 1990, step: 400, express: 3, freeFrom: Infinity },
};

export function shippingCost({ zone, grams, subtotal, express = false }) {
  if (!Object.hasOwn(RATES, zone)) throw new RangeError('unknown zone: ' + zone);
  const rate = RATES[zone];
  const cost = rate.base + Math.max(0, Math.ceil((grams - 1000) / 500)) * rate.step;
  if (express) return cost * rate.express;
  return subtotal >= rate.freeFrom ? 0 : cost;
}
`;

const LIBRARY = {
  'src/store.js': `const records = new Map();
export const get = async (key) => records.get(key) ?? Promise.reject(new Error('not found: ' + key));
export const put = async (key, value) => void records.set(key, value);
`,
  'src/books.js': `import { get, put } from './store.js';
export const addBook = (isbn, title) => put('book:' + isbn, { title, lentTo: null });
export const findBook = (isbn) => get('book:' + isbn).catch(() => null);
`,
  'src/loans.js': `import { get, put } from './store.js';
export async function lend(isbn, member) {
  const book = await get('book:' + isbn);
  if (book.lentTo) throw new Error('already lent: ' + isbn);
  await put('book:' + isbn, { ...book, lentTo: member });
}
export async function takeBack(isbn) {
  const book = await get('book:' + isbn);
  await put('book:' + isbn, { ...book, lentTo: null });
  return book.lentTo;
}
`,
};

const RANGES = `export function parseRanges(text, lastPage) {
  const pages = text.split(',').flatMap((part) => {
    const [, first, dash, last] = /^(\\d+)(-(?:(\\d+))?)?$/.exec(part.trim()) ?? [];
    const [from, to] = [Number(first), Number(dash ? (last ?? lastPage) : first)];
    if (!(from >= 1 && from <= to && to <= lastPage)) throw new RangeError(part);
    return Array.from({ length: to - from + 1 }, (_, index) => from + index);
  });
  return [...new Set(pages)].sort((a, b) => a - b);
}
`;

/** A search service and the pages that it finds, on loopback. */
async function startWeb() {
  const server = createServer((request, response) => {
    const isSearch = request.url.startsWith('/search');
    const results = ['wal', 'gone'].map((page) => ({ title: page, url: `${url}/${page}`, content: 'A snippet' }));
    response.writeHead(request.url === '/gone' ? 404 : 200, {
      'content-type': isSearch ? 'application/json' : 'text/html',
    });
    response.end(isSearch ? JSON.stringify({ results }) : '<p>Changes are logged before they are applied.</p>');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  onTestFinished(() => void server.close().closeAllConnections());
  return url;
}

const checksOf = ({ verdicts }) => verdicts.flatMap(({ checks }) => checks).map(({ name, pass }) => `${name} ${pass}`);

onBothBuses('each template, with scripted models and its own checks', (newWorld) => {
  /** Runs a copy of the template. Each role's model answers over HTTP. */
  async function run(template, models, { env, prepare } = {}) {
    const folder = tempFolder();
    const file = join(folder, 'loop.yaml');
    cpSync(`examples/${template}`, folder, { recursive: true });
    prepare?.(file);
    const server = await startModelServer((request) => models[/^You are "(.+?)"/.exec(textOf(request))[1]](request));
    onTestFinished(() => server.close());
    const endpoint = { OPENAI_BASE_URL: server.url, OPENAI_API_KEY: 'none', LOOP_MODEL: 'scripted' };
    const runtime = await newWorld().open();
    const loop = await loadLoop(file, { env: { ...endpoint, ...env } });
    const outcome = await runtime.run(loop, { id: 't' });
    return { outcome, runtime, folder };
  }

  it('starter rewrites what its validator rejects', async () => {
    const models = { writer: scriptedModel(['long', 'short']), validator: scriptedModel([rejection('wordy'), PASS]) };
    expect((await run('starter', models)).outcome).toMatchObject({ status: 'succeeded', output: 'short', rounds: 2 });
  });

  it('debate ends when its three views agree', async () => {
    const judge = scriptedModel([false, true].map((consensus) => finalAnswer({ consensus, answer: 'PostgreSQL' })));
    const models = {
      builder: always('PostgreSQL'),
      operator: always('PostgreSQL'),
      sceptic: scriptedModel(['A broker', 'Conceded']),
      judge,
    };
    expect((await run('debate', models)).outcome).toMatchObject({
      status: 'succeeded',
      output: 'PostgreSQL',
      rounds: 2,
    });
  });

  it('module-refactor fails its lint until the function is split', async () => {
    const { outcome } = await run('module-refactor', {
      analyzer: always(callTool('read_file', { path: 'src/shipping.js' }), 'Three branches repeat'),
      refactorer: scriptedModel([
        write('NOTES.md', 'Fine as it is\n'),
        'Noted',
        write('src/shipping.js', SHIPPING),
        'Split',
      ]),
      validator: always(PASS),
    });
    expect(outcome).toMatchObject({ status: 'succeeded', changed_files: ['NOTES.md', 'src/shipping.js'] });
    expect(checksOf(outcome)).toEqual(['test true', 'lint false', 'test true', 'lint true']);
  });

  it('cross-module-refactor has its orchestrator split the work, on tiered models', async () => {
    const importers = callTool('find_importers', { path: 'src/store.js' });
    const rewrite = callTools(...Object.entries(LIBRARY).map(([path, content]) => ['write_file', { path, content }]));
    const models = {
      orchestrator: scriptedModel([
        dispatch('mapper', 'Find the callers'),
        callTools(move('refactorer', 'Use promises'), move('documenter', 'Describe the promises')),
        dispatch('validator'),
      ]),
      mapper: always(importers, 'books.js and loans.js'),
      refactorer: always(rewrite, 'Rewritten'),
      documenter: always(write('API.md', '# The store\n\nBoth return promises.\n'), 'Documented'),
      validator: always(PASS),
    };
    const env = { LOOP_MODEL_SMALL: 'tiny', LOOP_MODEL_LARGE: 'huge' };
    const { outcome } = await run('cross-module-refactor', models, { env });
    expect(outcome).toMatchObject({ status: 'succeeded', changed_files: ['API.md', ...Object.keys(LIBRARY).sort()] });
    expect(checksOf(outcome)).toEqual(['test true', 'lint true']);
    expect(textOf(models.mapper.requests[1])).toContain('src/loans.js');
    expect([models.mapper, models.refactorer].map(({ requests }) => requests[0].model)).toEqual(['tiny', 'huge']);
  });

  it('document fails a report with an invented time', async () => {
    const report = (time) => write('report.md', `## Summary\n## Impact\n## Timeline\n${time}\n## Cause\n## Actions\n`);
    const { outcome, runtime, folder } = await run('document', {
      outliner: always('The outline'),
      writer: scriptedModel([report('14:03'), 'Written', report('14:02'), 'Mended']),
      'fact-checker': always(PASS),
      editor: always(PASS),
    });
    expect(checksOf(outcome)).toEqual(['structure false', 'structure true']);
    await runtime.apply('t');
    expect(readFileSync(join(folder, 'report.md'), 'utf8')).toContain('14:02');
  });

  it('coding-cli loops a stand-in program, which cannot pass by emptying the tests', async () => {
    const script = `#!/bin/sh\nif grep -q 'not implemented'; then cat > src/ranges.js <<'END'\n${RANGES}END\nelse true > test/ranges.test.js; fi\necho Done\n`;
    const bin = tempFolder({ claude: script });
    chmodSync(join(bin, 'claude'), 0o755);
    vi.stubEnv('PATH', `${bin}:${process.env.PATH}`);
    onTestFinished(() => void vi.unstubAllEnvs());
    const { outcome } = await run('coding-cli', {});
    expect(outcome).toMatchObject({ status: 'succeeded', changed_files: ['src/ranges.js'] });
    expect(checksOf(outcome)).toEqual(['npm test false', 'npm test true']);
  });

  it('research fails a citation that was made up, or whose page could not be fetched', async () => {
    const web = await startWeb();
    const found = (request) => finalAnswer({ sources: JSON.parse(fenced(request, 'web_search')) });
    const fetchItem = (request) => callTool('fetch_url', { url: JSON.parse(fenced(request, 'item')).url });
    const cite = (...pages) => pages.map((page) => `[A log comes first](${web}/${page}).`).join(' ');
    const models = {
      searcher: always(callTool('web_search', { query: 'write-ahead log' }), found),
      reader: always(fetchItem, (request) => finalAnswer(fenced(request, 'fetch_url'))),
      writer: scriptedModel([cite('wal', 'gone', 'made-up'), cite('wal')]),
      validator: always(PASS),
    };
    const prepare = (file) => appendFileSync(file, `fetch: { allow: ["${new URL(web).host}"] }\n`);
    const { outcome } = await run('research', models, { env: { SEARXNG_URL: web }, prepare });

    expect(outcome).toMatchObject({ status: 'succeeded', output: cite('wal'), rounds: 2 });
    expect(outcome.verdicts[0].checks[0].output.match(/(?<=Never fetched: ).*\w/g)).toEqual([
      `${web}/gone`,
      `${web}/made-up`,
    ]);
    expect(textOf(models.writer.requests[0])).toContain('logged before they are applied');
    expect(models.validator.requests).toHaveLength(1);
  });
});
