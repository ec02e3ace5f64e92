/**
 * The tests that start the command again and again run it from one file, with a cache of compiled code, which halves a short run. The
 * tests of the package, the demo and what is loaded run `dist` itself.
 */
import { cpSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const FOLDER = inRepository('node_modules/.cache/loopwright-command');
export const BUNDLED_MAIN = join(FOLDER, 'start.cjs');

/** A command ends before optimised code would repay its compiling, and a larger young heap spares it collections. */
export const SHORT_LIVED = ['--no-opt', '--liftoff-only', '--min-semi-space-size=32'];

/** tsx finds its hooks only when it is loaded as an ES module. What `up` starts runs from the bundle too. */
const adapt = (source) =>
  source
    .replace("import('tsx/", "importModule('tsx/")
    .replace("'../main.js'", JSON.stringify(pathToFileURL(BUNDLED_MAIN)));

/** esbuild leaves other characters in regular expressions, and one of them makes V8 hold the whole text twice as wide. */
const asAscii = (code) =>
  code.replace(/[\u0080-\uffff]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);

export async function buildBundle() {
  const [{ build }, { fromDist }] = await Promise.all([import('esbuild'), import('../../scripts/bundle-command.js')]);
  rmSync(FOLDER, { recursive: true, force: true });
  const { outputFiles } = await build({
    entryPoints: [inRepository('dist/cli/start.js')],
    write: false,
    bundle: true,
    minifyWhitespace: true,
    minifySyntax: true,
    platform: 'node',
    // V8 takes compiled code for a script, but not for an ES module.
    format: 'cjs',
    supported: { 'dynamic-import': false },
    // These have native code.
    external: ['lmdb', '@ast-grep/*'],
    plugins: [fromDist((path) => JSON.stringify(pathToFileURL(path)), adapt)],
    logLevel: 'error',
  });
  cpSync(inRepository('test/support/start.cjs'), BUNDLED_MAIN);
  writeFileSync(join(FOLDER, 'command.js'), `(function (require, importModule) {${asAscii(outputFiles[0].text)}})`);
}
