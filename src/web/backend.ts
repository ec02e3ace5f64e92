/** What the routes work with. */
import type { Core } from '../runtime/core/core.ts';
import type { Runtime } from '../runtime/runtime.ts';
import type { Runner } from './runner.ts';

export interface Backend {
  core: Core;
  runtime: Runtime;
  runner: Runner;
  /** The name on record for answers and cancellations. */
  by: string | undefined;
}
