/** `show`: where a task stands, what it has cost, and what it waits for. */
import { z } from 'zod';
import { action, Switch, Text } from '../action.ts';
import { costLines } from '../present/cost.ts';
import { inspectionLines } from '../present/debug.ts';
import {
  evidenceLines,
  outputLines,
  paragraphs,
  reviewLines,
  statusLines,
  waitingLines,
  withHeading,
} from '../present/outcome.ts';
import { localTime } from '../terminal/figures.ts';
import { truncate } from '../terminal/table.ts';
import { oneLine } from '../terminal/text.ts';

const GOAL_COLUMNS = 1000;

export const show = action({ id: z.string(), cost: Switch, at: Text }, async ({ id, cost, at }, session) => {
  const runtime = await session.runtime();
  if (at !== undefined) {
    const seen = await runtime.show(id, { at });
    return session.print(seen, () => inspectionLines(seen));
  }
  if (cost) {
    const { rounds: _, ...report } = await runtime.cost(id);
    return session.print(report, () => costLines(report, 'roles and models'));
  }
  const outcome = await runtime.show(id);
  await session.print(outcome, async () =>
    paragraphs(
      statusLines(outcome),
      [
        `Goal     ${truncate(outcome.goal, GOAL_COLUMNS)}`,
        `Loop     ${oneLine(outcome.loop)}`,
        ...Object.entries(outcome.labels ?? {}).map((label) => `Label    ${oneLine(label.join('='))}`),
        ...(outcome.priority ? [`Priority ${outcome.priority}`] : []),
        `Created  ${localTime(outcome.created_at)}`,
      ],
      outputLines(outcome),
      withHeading(
        'Changed files',
        outcome.changed_files.map((path) => `  ${oneLine(path)}`),
      ),
      reviewLines(outcome),
      evidenceLines(outcome),
      costLines(await runtime.cost(id), 'roles and models'),
      waitingLines(outcome, session),
    ),
  );
});
