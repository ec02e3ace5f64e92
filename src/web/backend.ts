/** What the routes work with. */
import type { Runtime } from '../runtime/index.ts';
import type { Runner } from './runner.ts';

export interface Backend {
  runtime: Runtime;
  runner: Runner;
  /** The name on record for answers and cancellations. */
  by: string | undefined;
}
