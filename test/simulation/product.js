/** Loads the runtime's source for the simulator, with edits made as it is read. */
import { accessSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build } from 'esbuild';

const SOURCE = fileURLToPath(new URL('../../src', import.meta.url));
const ENTRY = `
  export { pino } from 'pino';
  export { RefusedError } from './protocol/errors.ts';
  export { readBlackboard } from './runtime/journal/cache/blackboard.ts';
  export { openViews } from './runtime/journal/cache/store.ts';
  export { taskIndex } from './runtime/journal/cache/task-index.ts';
  export { checkName } from './runtime/bus/limits.ts';
  export { defineLoop } from './runtime/config/define.ts';
  export { openCore } from './runtime/core/open.ts';
  export { runtimeOn } from './runtime/open.ts';
`;

/** What makes a later release of this one: it would decide otherwise about a model call that failed. */
const NEXT_RELEASE = {
  file: 'actors/supervisor/recovery/rules.ts',
  find: 'const FIRST_DELAY_MS = 1000;',
  put: 'const FIRST_DELAY_MS = 700;',
};

/** Parts of src/runtime that are imported on demand, and by no workload. They and their packages are slow to load. */
const UNUSED = `bus/nats/bus bus/local/bus effects/telemetry/export effects/model/sdks/anthropic effects/model/sdks/openai
  effects/tools/internet/search effects/tools/internet/fetch-page effects/tools/mcp/server host/agents/run
  effects/checks/validator-check effects/workspace/open effects/attachments/attach debug/replay debug/fork debug/compare
  debug/chat-export debug/eval/eval client/verify client/code/code-loop client/erase/erase queries/stats/stats`;

const leavingOut = {
  name: 'leave-out',
  setup(bundler) {
    bundler.onLoad({ filter: new RegExp(`/src/runtime/(${UNUSED.split(/\s+/).join('|')})\\.ts$`) }, ({ path }) => ({
      contents: `throw new Error(${JSON.stringify(`${path} is needed. Take it off UNUSED in test/simulation/product.js.`)});`,
    }));
  },
};

const editing = (edits) => ({
  name: 'edit',
  setup(bundler) {
    for (const file of new Set(edits.map((edit) => edit.file))) {
      const own = edits.filter((edit) => edit.file === file);
      bundler.onLoad({ filter: new RegExp(`/src/${file}$`) }, ({ path }) => ({
        contents: own.reduce(edited, readFileSync(path, 'utf8')),
        loader: 'ts',
      }));
    }
  },
});

function edited(source, { file, find, put }) {
  const parts = source.split(find);
  if (parts.length !== 2) throw new Error(`src/${file} must hold "${find}" once. Update the edit in test/simulation.`);
  return parts.join(put);
}

let loaded = 0;

/** As one file, so that a lazy import reads no disk, which would take a time that the seed does not decide. */
async function load(folder, edits) {
  for (const { file } of edits) accessSync(join(SOURCE, file));
  const outfile = join(folder, `product-${++loaded}.mjs`);
  await build({
    stdin: { contents: ENTRY, resolveDir: SOURCE },
    outfile,
    bundle: true,
    platform: 'node',
    format: 'esm',
    packages: 'external',
    plugins: [editing(edits), leavingOut],
    logLevel: 'silent',
  });
  return import(pathToFileURL(outfile));
}

/** The edit that removes a safeguard only while it is the missing one, so that one load serves every search. */
function switched([name, { file, find, put }]) {
  const isMissing = `globalThis.missingSafeguard === ${JSON.stringify(name)}`;
  const either = find.endsWith(';')
    ? `if (${isMissing}) { ${put} } else { ${find} }`
    : `(${isMissing} ? ${put} : ${find})`;
  return { file, find, put: either };
}

/**
 * The product. `remove(name)` takes one of `safeguards` out of it, and puts the last one back. `nextRelease` loads the
 * release that an upgrade brings.
 */
export async function loadProduct(folder, safeguards = {}) {
  const cuts = Object.entries(safeguards).map(switched);
  let next;
  return {
    ...(await load(folder, cuts)),
    nextRelease: () => (next ??= load(folder, [...cuts, NEXT_RELEASE])),
    remove(name) {
      globalThis.missingSafeguard = name;
    },
  };
}
