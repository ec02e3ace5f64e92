/** The routes under `/tasks`. */
import { BOUNDS } from '../protocol/bounds.ts';
import { OutageError, RefusedError, UsageError } from '../protocol/errors.ts';
import { parseTaskRequest, unreleased } from '../runtime/index.ts';
import { TASK_ACTIONS } from './actions.ts';
import { type Hosting, requireOwnTask } from './hosting.ts';
import type { App, Exchange } from './http/app.ts';
import { readBody, readJson } from './http/body.ts';
import { streamEvents, untilClosed } from './http/events.ts';

/** Room for the largest input and goal. */
export const MAX_REQUEST_BYTES = BOUNDS.inputBytes + 2 * BOUNDS.goalBytes;

async function submit(c: Exchange, { runtime, loop }: Hosting): Promise<Response> {
  const { options, ...task } = await parseTaskRequest(await readBody(c, MAX_REQUEST_BYTES));
  const outcome = await runtime.submit(loop, { ...task, ...options }).catch((error) => {
    // A client would take a conflict to mean that the task exists.
    throw error instanceof RefusedError ? new OutageError(error.message, { cause: error }) : error;
  });
  return c.json(outcome, 202, { location: `/tasks/${encodeURIComponent(outcome.task_id.toWellFormed())}` });
}

function eventsSeen({ req }: Exchange): number {
  const given = req.header('last-event-id') || '0';
  if (!/^\d{1,15}$/.test(given)) throw new UsageError("Last-Event-ID must be the id of one of this task's events.");
  return Number(given);
}

/** An event's id is its number among the task's messages, so any process can carry a stream on. */
async function sendEvents(c: Exchange, { runtime, closing }: Hosting, id: string): Promise<Response> {
  const { events, log } = runtime[unreleased];
  const seen = eventsSeen(c);
  const ended = untilClosed(c, closing);
  const { hasEnded, messages } = await events(id, ended);
  async function* unseen() {
    let number = 0;
    for await (const message of messages) if (++number > seen) yield { message, id: String(number) };
  }
  const rest = unseen();
  const first = hasEnded ? await rest.next() : undefined;
  // This status tells an EventSource to stop reconnecting.
  if (first?.done && !ended.aborted) return c.body(null, 204);
  return streamEvents(c, async (send) => {
    try {
      if (first?.value) await send(first.value.message, first.value.id);
      for await (const event of rest) await send(event.message, event.id);
    } catch (err) {
      if (!ended.aborted) log.warn({ err, task_id: id }, 'a stream of events broke');
    }
  });
}

export function addTaskRoutes(app: App, hosting: Hosting): void {
  const { runtime } = hosting;
  const taskOf = (c: Exchange) => requireOwnTask(hosting, c.req.param('id') ?? '');
  app.post('/tasks', (c) => submit(c, hosting));
  app.get('/tasks/:id', async (c) => c.json<object, 200>(await runtime.show(await taskOf(c))));
  app.get('/tasks/:id/events', async (c) => sendEvents(c, hosting, await taskOf(c)));
  for (const [name, perform] of Object.entries(TASK_ACTIONS)) {
    app.post(`/tasks/:id/${name}`, async (c) => {
      const fields = await readJson(c, MAX_REQUEST_BYTES);
      return c.json<object, 200>(await perform(runtime, await taskOf(c), fields));
    });
  }
}
