/** Compiles `src` into `dist`. Type errors are the business of `npm run typecheck`. */
import { execFileSync } from 'node:child_process';
import { chmodSync, copyFileSync, existsSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
rmSync('dist', { recursive: true, force: true });
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '--noCheck'], { stdio: 'inherit' });
if (existsSync('dist/cli/main.js')) chmodSync('dist/cli/main.js', 0o755);

// As a dependency, @xenova/transformers would make every install download an image library's binaries from GitHub.
// So it is bundled into the embedding process, without the parts for images and browsers.
const embedder = 'dist/runtime/memory/embedder';
buildSync({
  entryPoints: ['src/runtime/memory/embedder/worker.ts'],
  outfile: `${embedder}/worker.js`,
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node20',
  external: ['env-paths', 'onnxruntime-node', 'undici', 'zod'],
  alias: { sharp: './scripts/empty.cjs', 'onnxruntime-web': './scripts/empty.cjs' },
  logLevel: 'error',
});
for (const bundled of ['@xenova/transformers', '@huggingface/jinja']) {
  copyFileSync(`node_modules/${bundled}/LICENSE`, `${embedder}/LICENSE.${bundled.split('/')[1]}`);
}
