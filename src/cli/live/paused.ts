/**
 * Notes which loop file ran a task that is at a breakpoint, so that `step` and `continue` can host it. The note is in
 * the data folder and never on the bus, from which no process takes the code that it runs.
 */
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { UsageError } from '../../protocol/errors.ts';
import { parseJson } from '../../protocol/json.ts';
import { hasEnded, type Outcome } from '../../protocol/outcome.ts';
import { canCallModels, type Loop, loadLoop, sha256 } from '../../runtime/index.ts';
import type { Session } from '../session.ts';

const PausedRun = z.object({ file: z.string(), sandbox: z.boolean() });
type PausedRun = z.infer<typeof PausedRun>;

const pathOf = ({ data }: Session, id: string) => join(data, 'paused', sha256(id));

export function savePausedRun(session: Session, { file }: Loop, { task_id, status, questions }: Outcome): void {
  const path = pathOf(session, task_id);
  if (hasEnded(status)) rmSync(path, { force: true });
  if (file === undefined || !questions.some(({ kind }) => kind === 'breakpoint')) return;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, JSON.stringify({ file, sandbox: session.sandbox } satisfies PausedRun));
}

export function readPausedRun(session: Session, id: string): PausedRun | undefined {
  try {
    return PausedRun.safeParse(parseJson(readFileSync(pathOf(session, id), 'utf8'))).data;
  } catch {
    return undefined;
  }
}

/** Undefined if this shell could not carry the task on: the file is gone or another loop's, or a model has no key. */
export async function loadPausedLoop({ file }: PausedRun, name: string): Promise<Loop | undefined> {
  const loop = await loadLoop(file).catch((error) => (error instanceof UsageError ? undefined : Promise.reject(error)));
  return loop?.definition.name === name && (await canCallModels(loop)) ? loop : undefined;
}
