/**
 * Makes, packs and opens stores of scenarios. A store is a folder with the bus's files (`data` or `jetstream`), the
 * `ledger.jsonl` of what was done, and `expected.json`: what the build that made it showed, and how it finished it.
 */
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import { SHORT_LIVED } from '../../../support/bundle.js';
import { startNats } from '../../../support/nats.js';
import { ENV } from './phases.js';
import { FILES } from './scenario-loop.js';

const CHILD = fileURLToPath(new URL('run-phases.js', import.meta.url));
const PATIENCE_MS = 60_000;
const MAX_BYTES = 2 ** 30;

export const goldenStore = (name, bus) =>
  fileURLToPath(new URL(`../../../golden/${name}/${bus}.tar.br`, import.meta.url));
export const RELEASE_STORES = 'release-0.1.0';

export const scratchFolder = () => mkdtempSync(join(tmpdir(), 'loopwright-store-'));
export const removeFolder = (folder) => rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
export const expectedOf = (folder) => JSON.parse(readFileSync(join(folder, 'expected.json'), 'utf8'));

/** Brotli, since the same prompts recur much further apart than gzip looks. */
export function pack(folder, archive) {
  const anonymous = ['--owner=0', '--group=0', '--numeric-owner', '--exclude=*-lock'];
  const tar = execFileSync('tar', ['-cf', '-', ...anonymous, '-C', folder, '.'], { maxBuffer: MAX_BYTES });
  const params = { [constants.BROTLI_PARAM_LGWIN]: 24, [constants.BROTLI_PARAM_QUALITY]: 9 };
  writeFileSync(archive, brotliCompressSync(tar, { params }));
}

export function unpack(archive) {
  const folder = scratchFolder();
  execFileSync('tar', ['-xf', '-', '-C', folder], { input: brotliDecompressSync(readFileSync(archive)) });
  return folder;
}

async function serveStreams(streams) {
  // The streams' limits follow from this one, and a server with less room than they ask for leaves them closed.
  const server = await startNats({ jetstream: 'max_file_store: 256MB' });
  if (!existsSync(streams)) return server;
  await server.kill();
  removeFolder(join(server.folder, 'jetstream'));
  cpSync(streams, join(server.folder, 'jetstream'), { recursive: true });
  await server.start();
  return server;
}

/** Gives the `options` of a runtime on the store, and the paths of its parts. `close` stops its server. */
async function openStore(folder, bus) {
  const workspace = join(folder, 'project');
  mkdirSync(workspace, { recursive: true });
  for (const [path, content] of Object.entries(FILES)) writeFileSync(join(workspace, path), content);
  const ledger = join(folder, 'ledger.jsonl');
  appendFileSync(ledger, '');
  const streams = join(folder, 'jetstream');
  const server = bus === 'nats' ? await serveStreams(streams) : undefined;
  return {
    options: { data: join(folder, 'data'), nats: server?.url, env: ENV, sandbox: false },
    ledger,
    expected: join(folder, 'expected.json'),
    workspace,
    patienceMs: PATIENCE_MS,
    async close() {
      if (!server) return;
      await server.kill('SIGTERM');
      removeFolder(streams);
      cpSync(join(server.folder, 'jetstream'), streams, { recursive: true });
      await server.stop();
    },
  };
}

/** Runs functions of phases.js in a process of the build in `dist`, which is then killed. Gives their results by name. */
export async function runPhases(dist, folder, bus, phases, more) {
  const { close, ...place } = await openStore(folder, bus);
  const result = join(folder, 'result.json');
  try {
    const job = JSON.stringify({ dist, wanted: phases, result, ...place, ...more });
    const env = { PATH: process.env.PATH, ...ENV };
    const args = [...SHORT_LIVED, CHILD, job];
    await once(spawn(process.execPath, args, { env, stdio: ['ignore', 'inherit', 'inherit'] }), 'exit');
    if (!existsSync(result)) throw new Error(`The build in ${dist} crashed in one of: ${phases.join(', ')}.`);
    return JSON.parse(readFileSync(result, 'utf8'));
  } finally {
    rmSync(result, { force: true });
    await close();
  }
}

/** As `runPhases`, and leaves the store as it was. */
export async function runOnCopy(dist, folder, ...rest) {
  const copy = scratchFolder();
  cpSync(folder, copy, { recursive: true });
  return runPhases(dist, copy, ...rest).finally(() => removeFolder(copy));
}

/** Makes a store of the named scenarios in the empty `folder`, with the build in `dist`. */
export async function makeStore(dist, folder, bus, names) {
  const { fill } = await runPhases(dist, folder, bus, ['fill'], { names });
  if (fill.length > 0) throw new Error(`Some scenarios did not reach their stops:\n${fill.join('\n')}`);
  for (const name of ['project', ...(bus === 'nats' ? ['data'] : [])]) removeFolder(join(folder, name));
  const expected = await runOnCopy(dist, folder, bus, ['read', 'finish']);
  const errors = Object.values(expected).flatMap((results) =>
    Object.entries(results).flatMap(([name, { error }]) => (error ? `${name}: ${error}` : [])),
  );
  if (errors.length > 0) throw new Error(`The build cannot use its own store:\n${errors.join('\n')}`);
  writeFileSync(join(folder, 'expected.json'), JSON.stringify(expected));
}
