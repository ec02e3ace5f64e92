/** A task's whole record as one JSON value, and the way back from a file of it. */

import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { attachmentsIn, describeIssues } from '../../protocol/envelope.ts';
import { UsageError } from '../../protocol/errors.ts';
import { isObject, parseJson } from '../../protocol/json.ts';
import { Outcome } from '../../protocol/outcome.ts';
import { Prompts } from '../../protocol/prompts.ts';
import { JournalRecord } from '../../protocol/record.ts';
import { readText } from '../config/text-file.ts';
import type { Core } from '../core/core.ts';
import { loadDocuments } from '../effects/attachments/store.ts';
import { loadPrompts } from '../journal/prompts.ts';
import { showTask } from '../queries/show.ts';
import { entryOf, recordsOf } from './offline-task.ts';

const FORMAT = 'loopwright-export';

const { engine, at, input, output, facts, hold } = JournalRecord.shape;

const TaskExport = z.object({
  format: z.literal(FORMAT),
  v: z.literal(1, 'it was written by a later release'),
  outcome: Outcome,
  /** Of all the task's journals, in the order in which they were stored. `actor` names the journal. */
  records: z.array(z.object({ actor: z.string(), engine, at, input, output, facts, hold })).min(1),
  /** The built-in prompt text that its steps name, by hash. */
  prompts: z.record(z.string(), Prompts).optional(),
  /** The text of its attached documents, by hash. Images, like the task's files, stay on the bus. */
  documents: z.record(z.string(), z.string()).optional(),
});
export type TaskExport = z.infer<typeof TaskExport>;

/** Secrets are taken out of outside text before it is journaled, so there are none here. */
export async function exportTask(core: Core, id: string): Promise<TaskExport> {
  const outcome = await showTask(core, id);
  const records = (await recordsOf(core.bus, id)).map(entryOf);
  const prompts = await loadPrompts(
    core.bus,
    records.map(({ input }) => input),
  );
  const documents = await loadDocuments(core.bus, records[0] && attachmentsIn(records[0].input));
  return {
    format: FORMAT,
    v: 1,
    outcome,
    records,
    ...(Object.keys(prompts).length > 0 && { prompts }),
    ...(documents.size > 0 && { documents: Object.fromEntries(documents) }),
  };
}

/** `from` is a file's path or URL, or what was parsed from such a file. */
export function readExport(from: unknown): TaskExport {
  const path = from instanceof URL ? fileURLToPath(from) : from;
  const [name, value] = typeof path === 'string' ? [path, parseJson(readText(path))] : ['from', from];
  const refuse = (problem: string) =>
    new UsageError(`${name}: ${problem}. Make an export with "loopwright export ID".`);
  if (value === undefined) throw refuse('it is not JSON, or it is cut short');
  if (!isObject(value) || value.format !== FORMAT) throw refuse('it is not an export of a task');
  const { data, error } = TaskExport.safeParse(value);
  if (!error) return data;
  throw refuse(`it cannot be read: ${describeIssues(new z.ZodError(error.issues.slice(0, 1)))}`);
}
