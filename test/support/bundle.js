/**
 * The tests that start the command again and again run it from one file, compiled ahead, which halves a short run. The
 * tests of the package, the demo, upgrades and what is loaded run `dist` itself.
 */
import { execFileSync } from 'node:child_process';
import { copyFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const FOLDER = inRepository('node_modules/.cache/loopwright-command');
export const BUNDLED_MAIN = join(FOLDER, 'start.cjs');

/** A command ends before optimised code would repay its compiling, and a larger young heap spares it collections. */
export const SHORT_LIVED = ['--no-opt', '--liftoff-only', '--min-semi-space-size=32'];

/** tsx finds its hooks only when it is loaded as an ES module. */
const importTsx = (source) => source.replace("import('tsx/", "importModule('tsx/");

export async function buildBundle() {
  const [{ build }, { fromDist }] = await Promise.all([import('esbuild'), import('../../scripts/bundle-command.js')]);
  rmSync(FOLDER, { recursive: true, force: true });
  await build({
    entryPoints: [inRepository('dist/cli/start.js')],
    outfile: join(FOLDER, 'command.cjs'),
    bundle: true,
    minifyWhitespace: true,
    minifySyntax: true,
    platform: 'node',
    // V8 takes compiled code for a script, but not for an ES module.
    format: 'cjs',
    supported: { 'dynamic-import': false },
    // These have native code.
    external: ['lmdb', '@ast-grep/*'],
    plugins: [fromDist((path) => JSON.stringify(pathToFileURL(path)), importTsx)],
    logLevel: 'error',
  });
  copyFileSync(inRepository('test/support/start.cjs'), BUNDLED_MAIN);
  execFileSync(process.execPath, [...SHORT_LIVED, BUNDLED_MAIN, '--version']);
}
