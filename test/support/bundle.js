/**
 * The tests that start the command again and again run it from one file, with a cache of compiled code, in less than
 * half the time. The tests of the package, the demo and what is loaded run `dist` itself.
 */
import { cpSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const FOLDER = inRepository('node_modules/.cache/loopwright-command');
const HOOKS = 'dist/runtime/config/module-hooks.js';
export const BUNDLED_MAIN = join(FOLDER, 'start.cjs');

/** A test's process ends before optimised code would repay its compiling, and a larger young heap spares it collections. */
export const SHORT_LIVED = ['--no-opt', '--liftoff-only', '--min-semi-space-size=32'];

const ENTRY = "globalThis.bundledLibrary = () => require('./index.js'); require('./cli/start.js');";
const quotedUrl = (path) => JSON.stringify(pathToFileURL(path));

/** tsx works only as an ES module. What `up` starts, and what a user's module imports, come from the bundle too. */
const adapt = (source) =>
  source
    .replace("import('tsx/", "importModule('tsx/")
    .replace("'../main.js'", quotedUrl(BUNDLED_MAIN))
    .replace(`'../../../${HOOKS}'`, quotedUrl(join(FOLDER, 'hooks.js')));

/** esbuild leaves other characters in regular expressions, and one of them makes V8 hold the whole text twice as wide. */
const asAscii = (code) =>
  code.replace(/[\u0080-\uffff]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** The hooks give a user's module the package that they lie in, so the folder becomes one. */
async function provideLibrary() {
  const names = Object.keys(await import('../../dist/index.js'));
  const manifest = {
    name: 'loopwright',
    type: 'module',
    exports: { '.': './library.js', './testing': './testing.js' },
  };
  cpSync(inRepository(HOOKS), join(FOLDER, 'hooks.js'));
  writeFileSync(join(FOLDER, 'package.json'), JSON.stringify(manifest));
  writeFileSync(join(FOLDER, 'library.js'), `export const { ${names} } = bundledLibrary();`);
  writeFileSync(join(FOLDER, 'testing.js'), `export * from ${quotedUrl(inRepository('dist/testing/index.js'))};`);
}

export async function buildBundle() {
  const [{ build }, { fromDist }] = await Promise.all([import('esbuild'), import('../../scripts/bundle-command.js')]);
  rmSync(FOLDER, { recursive: true, force: true });
  const { outputFiles } = await build({
    stdin: { contents: ENTRY, resolveDir: inRepository('dist') },
    banner: { js: "'use strict';" },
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
    plugins: [fromDist(quotedUrl, adapt)],
    logLevel: 'error',
  });
  cpSync(inRepository('test/support/start.cjs'), BUNDLED_MAIN);
  writeFileSync(join(FOLDER, 'command.js'), `(function (require, importModule) {${asAscii(outputFiles[0].text)}})`);
  await provideLibrary();
}
