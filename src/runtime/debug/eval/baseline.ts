/** The file in which a suite's results are kept, to compare later runs with. */
import { accessSync, constants, mkdirSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { z } from 'zod';
import { RefusedError, UsageError } from '../../../protocol/errors.ts';
import { isObject, parseJson } from '../../../protocol/json.ts';
import { messageOf } from '../../../protocol/text.ts';
import { writeWhole } from '../../common/files.ts';
import { readText } from '../../config/text-file.ts';

const Score = z.object({ id: z.string(), pass: z.boolean(), tokens: z.number(), cost: z.number().nullable() });
export type Score = z.infer<typeof Score>;

const Baseline = z.object({ v: z.literal(1), loop: z.string(), definition: z.string(), cases: z.array(Score) });
export type Baseline = z.infer<typeof Baseline>;

export function readBaseline(file: string, advice = 'Make one with --save.'): Baseline {
  const value = parseJson(readText(file));
  const { data } = Baseline.safeParse(value);
  if (data) return data;
  const isLater = isObject(value) && typeof value.v === 'number' && value.v > 1;
  throw new UsageError(`${file}: ${isLater ? 'a later release wrote it' : 'it is not a baseline'}. ${advice}`);
}

/** Fails before the suite is paid for, and keeps a slip of the hand from replacing some other file. */
export function prepareToSave(file: string): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    accessSync(dirname(file), constants.W_OK);
  } catch (error) {
    throw new UsageError(`${file}: it cannot be written (${messageOf(error)}).`);
  }
  const found = statSync(file, { throwIfNoEntry: false });
  if (found && !(found.isFile() && found.size === 0)) readBaseline(file, 'Save under another name, or delete it.');
}

/** Only the format's own fields are written: no task id or time, so that the file changes when the results do. */
export function saveBaseline(file: string, results: Omit<Baseline, 'v'>): void {
  try {
    writeWhole(file, `${JSON.stringify(Baseline.parse({ v: 1, ...results }), null, 2)}\n`);
  } catch (error) {
    throw new RefusedError(`${file}: the baseline was not saved (${messageOf(error)}).`);
  }
}
