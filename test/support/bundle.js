/**
 * The built command in a few files, for the tests that start it again and again: most of a short command's time goes
 * into loading some 700 modules. The tests of the package, the demo, upgrades and what is loaded run `dist` itself.
 */
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const FOLDER = join(ROOT, 'node_modules/.cache/loopwright-command');
export const BUNDLED_MAIN = join(FOLDER, 'main.mjs');

/** They have many files, and no native code or files that they look for beside their own. */
const BUNDLED = /^(ajv|ajv-formats|commander|diff|jsonrepair|openai|picomatch|pino|xstate|yaml|zod)(\/|$)/;
const REQUIRE =
  "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);";

function setup(build) {
  const dist = join(ROOT, 'dist');
  build.onResolve({ filter: /^[^./]/ }, ({ path, importer }) =>
    importer.startsWith(dist) && !BUNDLED.test(path) ? { path, external: true } : undefined,
  );
  // A module still finds its workers, examples and assets from its place in `dist`.
  build.onLoad({ filter: /\.js$/ }, ({ path }) => {
    if (!path.startsWith(dist)) return undefined;
    return { contents: readFileSync(path, 'utf8').replaceAll('import.meta.url', JSON.stringify(pathToFileURL(path))) };
  });
}

export async function bundleCommand() {
  const { build } = await import('esbuild');
  rmSync(FOLDER, { recursive: true, force: true });
  await build({
    entryPoints: [join(ROOT, 'dist/cli/main.js')],
    outdir: FOLDER,
    outExtension: { '.js': '.mjs' },
    bundle: true,
    splitting: true,
    platform: 'node',
    format: 'esm',
    banner: { js: REQUIRE },
    plugins: [{ name: 'dist', setup }],
    logLevel: 'error',
  });
}
