/** For what a test only sets up or observes. In the test's own process that costs far less than starting a command. */
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { loadLoop, openRuntime } from '../../src/index.ts';

/**
 * A runtime on the store of a project from `makeProject`, in which `run`, `submit` and `serve` take the project's
 * `loop.yaml`. `data` is the data folder, and `env` has more variables.
 */
export async function libraryIn(project, { data = '.loopwright', env: variables } = {}) {
  const env = { ...project.env, LOG_LEVEL: 'silent', ...variables };
  const runtime = await openRuntime({ data: join(project.folder, data), env });
  onTestFinished(() => runtime.close());
  let loaded;
  const loop = () => (loaded ??= loadLoop(join(project.folder, 'loop.yaml'), { env }));
  const withLoop = (method) => async (options) => method(await loop(), options);
  return { ...runtime, run: withLoop(runtime.run), submit: withLoop(runtime.submit), serve: withLoop(runtime.serve) };
}

/** As the command `run` does, it gives the outcome and then holds nothing of the store or the task. */
export async function runIn(project, options) {
  const library = await libraryIn(project);
  return library.run(options).finally(library.close);
}
