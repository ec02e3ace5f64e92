import type { MemoryStore } from './memory.ts';

/** Forgets what one task taught a scope. */
export async function forgetTask(memory: MemoryStore, taskId: string, scope: string | undefined): Promise<void> {
  for (const { id, source } of await memory.list({ scope })) if (source === taskId) await memory.forget(id);
}
