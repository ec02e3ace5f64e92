/** Compiles `src` into `dist`. Type errors are the business of `npm run typecheck`. */
import { execFileSync } from 'node:child_process';
import { chmodSync, copyFileSync, existsSync, readdirSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { bundleCommand } from './bundle-command.js';

function keepLicences(folder, packages) {
  for (const name of packages) {
    const found = readdirSync(`node_modules/${name}`).filter((each) => /^licen[cs]e/i.test(each));
    for (const file of found.length > 0 ? found : ['package.json'])
      copyFileSync(
        `node_modules/${name}/${file}`,
        `${folder}/LICENSE.${`${name}/${file}`.replace(/\W+/g, '-').replace(/^-|-licen[cs]e/gi, '')}`,
      );
  }
}

const began = new Date();
process.chdir(fileURLToPath(new URL('..', import.meta.url)));
rmSync('dist', { recursive: true, force: true });
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '--noCheck'], { stdio: 'inherit' });
if (existsSync('dist/cli/main.js')) chmodSync('dist/cli/main.js', 0o755);

// As a dependency, @xenova/transformers would make every install download an image library's binaries from GitHub.
// So it is bundled into the embedding process, without the parts for images and browsers.
const embedder = 'dist/runtime/effects/memory/embedder';
buildSync({
  entryPoints: ['src/runtime/effects/memory/embedder/worker.ts'],
  outfile: `${embedder}/worker.js`,
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node20',
  external: ['env-paths', 'onnxruntime-node', 'undici', 'zod'],
  alias: { sharp: './scripts/empty.cjs', 'onnxruntime-web': './scripts/empty.cjs' },
  logLevel: 'error',
});
// It is in the bundle, and by itself would import a package that is not installed.
rmSync(`${embedder}/model.js`);
keepLicences(embedder, ['@xenova/transformers', '@huggingface/jinja']);

// OpenTelemetry's packages install 17 MB, nearly all of it unused. They are CommonJS, and so is their bundle.
const telemetry = 'dist/runtime/effects/telemetry';
buildSync({
  entryPoints: ['src/runtime/effects/telemetry/opentelemetry.ts'],
  outfile: `${telemetry}/opentelemetry.cjs`,
  bundle: true,
  platform: 'node',
  target: 'node20',
  mainFields: ['module', 'main'],
  logLevel: 'error',
});
writeFileSync(`${telemetry}/opentelemetry.js`, "export * from './opentelemetry.cjs';\n");
rmSync(`${telemetry}/opentelemetry.d.ts`);
// All of its packages have this one licence.
keepLicences(telemetry, ['@opentelemetry/core']);

// The vendors' SDKs install 55 MB, and only their transports are used.
const sdks = 'dist/runtime/effects/model/sdks';
buildSync({
  entryPoints: [`${sdks}/openai.js`, `${sdks}/anthropic.js`],
  outdir: sdks,
  allowOverwrite: true,
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node20',
  external: ['../endpoint/completion.js', '../endpoint/headers.js'],
  logLevel: 'error',
});
keepLicences(sdks, ['openai', '@anthropic-ai/sdk', '@opentelemetry/api', 'openai/src/internal/qs']);

// The web page loads nothing from elsewhere, so its libraries are bundled too.
const assets = 'dist/web/assets';
buildSync({
  entryPoints: ['main.tsx', 'main.css', 'index.html', 'icon.svg'].map((name) => `src/web/page/${name}`),
  outdir: assets,
  bundle: true,
  minify: true,
  format: 'esm',
  target: ['chrome123', 'firefox120', 'safari17.5'],
  loader: { '.html': 'copy', '.svg': 'copy' },
  logLevel: 'error',
});
keepLicences(assets, ['preact', '@dagrejs/dagre', '@dagrejs/graphlib']);

const bundle = resolve('dist/cli/bundle');
keepLicences(bundle, await bundleCommand(bundle));
// The last file dates the build for install.js, so one that failed, or missed a later edit, counts as stale.
utimesSync(`${bundle}/start.mjs`, began, began);
