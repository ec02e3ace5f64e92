/** Tells an MCP client that asked for it what its task is doing. */
import type { ServerContext } from '@modelcontextprotocol/server';
import { gistOf, type Runtime, unreleased } from '../../runtime/index.ts';

/** Clients give up on a call that is silent for long, as it is while a model thinks. */
const REPEAT_MS = 5000;

/** Until the signal aborts. It never rejects: a task does not depend on its progress being heard. */
export async function reportProgress(
  runtime: Runtime,
  id: string,
  { mcpReq }: ServerContext,
  signal: AbortSignal,
): Promise<void> {
  const progressToken = mcpReq._meta?.progressToken;
  if (progressToken === undefined || signal.aborted) return;
  let [progress, message] = [0, `Task ${id} is queued.`];
  async function notify(): Promise<void> {
    if (signal.aborted) return;
    const params = { progressToken, progress: ++progress, message };
    await mcpReq.notify({ method: 'notifications/progress', params }).catch(() => {});
  }
  const repeat = setInterval(notify, REPEAT_MS);
  signal.addEventListener('abort', () => clearInterval(repeat));
  try {
    await notify();
    for await (const each of (await runtime[unreleased].events(id, signal)).messages) {
      message = `${each.from}: ${gistOf(each)}`;
      await notify();
    }
  } catch (err) {
    if (!signal.aborted) runtime[unreleased].log.warn({ err, task_id: id }, 'progress could not be reported');
  }
}
