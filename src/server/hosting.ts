/** What a server's routes work with. */

import { BOUNDS } from '../protocol/bounds.ts';
import { NoSuchTaskError } from '../protocol/errors.ts';
import type { Outcome } from '../protocol/outcome.ts';
import { clip } from '../protocol/text.ts';
import { type Loop, type Runtime, unreleased } from '../runtime/index.ts';

export interface Hosting {
  runtime: Runtime;
  loop: Loop;
  /** Aborts once the work has drained. Whatever still waits for a task then answers with how it stands. */
  closing: AbortSignal;
}

/** Other loops may share the bus, and a service's token is a key only to its own tasks and their children. */
export async function requireOwnTask({ runtime, loop }: Hosting, id: string): Promise<string> {
  const { name } = loop.definition;
  try {
    for (let next: string | undefined = id; next !== undefined; ) {
      const { loop: its, parent }: Outcome = await runtime[unreleased].outcome(next);
      if (its === name) return id;
      next = parent;
    }
  } catch (error) {
    // Its own words are for a command line, and would tell of other loops' tasks.
    if (!(error instanceof NoSuchTaskError)) throw error;
  }
  throw new NoSuchTaskError(`The loop "${name}" has no task "${clip(id, BOUNDS.idBytes)}".`);
}
