/** Deletes the mail and the dead letters of tasks that are being erased. */
import { isObject, parseJson } from '../../../protocol/json.ts';
import { Labels } from '../../../protocol/task-options.ts';
import type { Bus } from '../../bus/bus.ts';
import { mailboxOf } from '../../bus/subjects.ts';

export interface TaskFilter {
  /** Tasks that have all of these. */
  labels?: Record<string, string>;
  thread?: string;
  /** Narrows `labels` or `thread` to one loop. */
  loop?: string;
}

/** A submission that was refused, or that nobody has taken yet, is in no index. */
function matchesFilter(
  { thread, options }: Record<string, unknown>,
  loop: string | undefined,
  filter: TaskFilter,
): boolean {
  const labels = Labels.safeParse(isObject(options) && options.labels).data ?? {};
  return (
    (filter.loop ?? loop) === loop &&
    (filter.thread ?? thread) === thread &&
    Object.entries(filter.labels ?? {}).every(([key, value]) => labels[key] === value)
  );
}

/** Says whether there was any. */
export async function eraseMail(bus: Bus, ids: ReadonlySet<string>, filter: TaskFilter | undefined): Promise<boolean> {
  function isErased(data: string, loop: string | undefined): boolean {
    const message = parseJson(data);
    // One that is cut short or malformed may still name its task.
    if (!isObject(message))
      return [...data.matchAll(/"(?:task_)?id"\s*:\s*("(?:[^"\\]|\\.){1,1200}")/g)].some(([, id = '']) =>
        ids.has(String(parseJson(id))),
      );
    if ('task_id' in message) return ids.has(String(message.task_id));
    return ids.has(String(message.id)) || (filter !== undefined && matchesFilter(message, loop, filter));
  }

  let hadMail = false;
  for (const { mailbox } of await bus.queues()) {
    await bus.removeMail(mailbox, (data) => {
      const goes = isErased(data, mailbox.loop);
      hadMail ||= goes;
      return goes;
    });
  }
  const letters = (await bus.deadLetters()).filter((letter) => {
    const fields = parseJson(letter);
    return isObject(fields) && isErased(String(fields.message), mailboxOf(String(fields.subject))?.loop);
  });
  if (letters.length > 0) await bus.removeDeadLetters(letters);
  return hadMail || letters.length > 0;
}
