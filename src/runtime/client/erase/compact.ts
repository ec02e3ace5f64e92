/** Takes what was deleted off the disk. */
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { RefusedError } from '../../../protocol/errors.ts';
import { parseJson } from '../../../protocol/json.ts';
import { IndexEntry } from '../../../protocol/outcome.ts';
import { journals } from '../../../protocol/subjects.ts';
import type { Bus, Position } from '../../bus/bus.ts';
import { compactLocalBus } from '../../bus/local/bus.ts';
import { openStore } from '../../bus/local/store.ts';
import { unlessMissing } from '../../common/system-errors.ts';
import { openCore, type RuntimeOptions, settingsOf } from '../../core/open.ts';
import { sweepFiles } from '../stored-files.ts';

const PAGE = 5000;

/** A supervisor that was at work on a task may have written an entry, with its goal, after the task was deleted. */
async function eraseLateEntries(bus: Bus): Promise<void> {
  const deleted = new Set<string>();
  const withText: { id: string; position: Position }[] = [];
  for (let page = await bus.read(journals.index, 0, PAGE); page.length > 0; ) {
    for (const { data, position } of page) {
      const entry = IndexEntry.safeParse(parseJson(data)).data;
      if (entry?.status === 'pruned') deleted.add(entry.task_id);
      else if (entry?.keys) withText.push({ id: entry.task_id, position });
    }
    page = await bus.read(journals.index, page.at(-1)?.position, PAGE);
  }
  for (const { id, position } of withText)
    if (deleted.has(id)) await bus.erase(journals.index, [position], { overwrite: true });
}

/** The views are emptied, since they may be behind the bus. They are built again when they are next read. */
async function compactCaches(data: string): Promise<void> {
  const [views, vectors] = [join(data, 'blackboard'), join(data, 'vectors')];
  const rewrite = (folder: string, isKept: boolean) =>
    openStore(folder, { format: 1, isCache: true }).rewrite(() => isKept);
  for (const entry of unlessMissing(() => readdirSync(views, { withFileTypes: true })) ?? [])
    if (entry.isDirectory()) await rewrite(join(views, entry.name), false);
  if (existsSync(vectors)) await rewrite(vectors, true);
}

export async function compact(options: RuntimeOptions = {}): Promise<void> {
  const { data, nats } = settingsOf(options);
  const core = await openCore(options);
  let inUse: string[];
  try {
    await eraseLateEntries(core.bus);
    await sweepFiles(core, { overwrite: true });
    inUse = await core.bus.dropSpentMail();
  } finally {
    await core.close();
  }
  if (!nats) await compactLocalBus(data);
  await compactCaches(data);
  if (inUse.length > 0) {
    throw new RefusedError(
      `Mail still waits in ${inUse.join(' and ')}, so the server's files may keep older mail beside it. All else is done. Try again once it has been taken.`,
    );
  }
}
