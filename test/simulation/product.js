/** Loads the runtime's source for the simulator, whole or with one safeguard cut out as it is read. */
import { readFileSync } from 'node:fs';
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

const cutting = ({ file, find, put }) => ({
  name: 'cut',
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
      if (path !== join(SOURCE, file)) return undefined;
      const parts = readFileSync(path, 'utf8').split(find);
      if (parts.length !== 2) throw new Error(`src/${file} must hold "${find}" once. Update safeguards.js.`);
      return { contents: parts.join(put), loader: 'ts' };
    });
  },
});

let loaded = 0;

/** As one file, so that a lazy import reads no disk, which would take a time that the seed does not decide. */
export async function loadProduct(folder, safeguard) {
  const outfile = join(folder, `product-${++loaded}.mjs`);
  await build({
    stdin: { contents: ENTRY, resolveDir: SOURCE },
    outfile,
    bundle: true,
    platform: 'node',
    format: 'esm',
    packages: 'external',
    plugins: safeguard ? [cutting(safeguard)] : [],
    logLevel: 'silent',
  });
  return import(pathToFileURL(outfile));
}
