/** Puts the built command into a few files, since most of a short command's time goes into loading hundreds of modules. */
import { readFileSync, rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const DIST = fileURLToPath(new URL('../dist', import.meta.url));
const REQUIRE =
  "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);";

/** Every command that opens a store loads these. They have no native code, and look for no file beside their own. */
const PACKAGES = `commander croner dotenv encoding-sniffer fastest-levenshtein ipaddr.js lru-cache
  p-limit picocolors pino smol-toml string-width xstate yaml zod`.split(/\s+/);

/**
 * What stands for these imports. Ajv is loaded only when a schema is met. Its native code keeps lmdb out of the bundle, and
 * as CommonJS it is a few files and not twenty.
 */
const REQUIRED = {
  ajv: "export function Ajv(options) { return new (require('ajv'))(options); }",
  'ajv/dist/2020.js': "export function Ajv2020(options) { return new (require('ajv/dist/2020.js'))(options); }",
  'ajv-formats': "export default { default: (ajv) => require('ajv-formats')(ajv) };",
  lmdb: "export const { open } = require('lmdb');",
};

/** The plugin for any bundle of `dist`. `urlOf(path)` gives the code that stands for a module's `import.meta.url`. */
export const fromDist = (urlOf, edit = (source) => source) => ({
  name: 'dist',
  setup({ onLoad }) {
    // Half of zod is translations of its messages.
    onLoad({ filter: /zod.v4.locales.index\.js$/ }, () => ({ contents: "export { default as en } from './en.js';" }));
    // A module still finds its workers, examples and assets from its place in `dist`.
    onLoad({ filter: /\.js$/ }, ({ path }) =>
      path.startsWith(DIST)
        ? { contents: edit(readFileSync(path, 'utf8')).replaceAll('import.meta.url', urlOf(path)) }
        : undefined,
    );
  },
});

const isBundled = (path) => PACKAGES.some((name) => `${path}/`.startsWith(`${name}/`));

const imports = {
  name: 'imports',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^(ajv|lmdb)/ }, ({ path, kind }) =>
      kind === 'require-call' ? { path, external: true } : { path, namespace: 'required' },
    );
    onLoad({ filter: /./, namespace: 'required' }, ({ path }) => ({ contents: REQUIRED[path] }));
    onResolve({ filter: /^[^./]/ }, ({ path, importer }) =>
      importer.startsWith(DIST) && !isBundled(path) ? { path, external: true } : undefined,
    );
    // The session needs only `openRuntime`. Through the facade, every command would also load the reader of loop files.
    onResolve({ filter: /runtime\/index\.js$/ }, ({ importer }) =>
      importer === join(DIST, 'cli/session.js') ? { path: join(DIST, 'runtime/open.js') } : undefined,
    );
  },
};

/** Writes `start.mjs` into the folder, and gives the names of the packages that went in, those that these need too. */
export async function bundleCommand(folder) {
  const urlOf = (path) => `new URL(${JSON.stringify(relative(folder, path))}, import.meta.url).href`;
  rmSync(folder, { recursive: true, force: true });
  const { metafile } = await build({
    entryPoints: [join(DIST, 'cli/start.js')],
    outdir: folder,
    outExtension: { '.js': '.mjs' },
    bundle: true,
    splitting: true,
    metafile: true,
    minifyWhitespace: true,
    minifySyntax: true,
    platform: 'node',
    format: 'esm',
    banner: { js: REQUIRE },
    plugins: [imports, fromDist(urlOf)],
    logLevel: 'error',
  });
  const names = Object.keys(metafile.inputs).map(
    (path) => /node_modules\/(.*node_modules\/)?(@[^/]+\/)?[^/]+/.exec(path)?.[0],
  );
  return [...new Set(names)].filter(Boolean).map((path) => path.slice('node_modules/'.length));
}
