/** The content of a file that was attached to a task, or of an image that one of its tools gave. */
import type { Attachment } from '../../protocol/attachment.ts';
import { attachmentsIn } from '../../protocol/envelope.ts';
import { UsageError } from '../../protocol/errors.ts';
import type { Bus } from '../bus/bus.ts';
import { quote } from '../common/spelling.ts';
import { loadContent } from '../effects/attachments/store.ts';
import { readTask } from '../journal/read.ts';

/** The hash must be on the task's record, since the bus holds other tasks' files too. */
export async function readAttachment(bus: Bus, id: string, hash: string): Promise<Attachment & { data: Buffer }> {
  const { messages } = await readTask(bus, id);
  const attachment = messages.flatMap(attachmentsIn).find((file) => file.hash === hash);
  if (!attachment) throw new UsageError(`Task "${id}" has no attachment ${quote(String(hash))}.`);
  return { ...attachment, data: await loadContent(bus, attachment) };
}
