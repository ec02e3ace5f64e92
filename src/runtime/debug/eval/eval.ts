/** Runs a suite of cases as ordinary tasks, and compares the results with a baseline. */
import { resolve } from 'node:path';
import pLimit from 'p-limit';
import type { Status } from '../../../protocol/outcome.ts';
import { cancelIfOpen } from '../../client/control.ts';
import { runTask } from '../../client/run.ts';
import { checkConcurrency } from '../../common/arguments.ts';
import { newTaskId } from '../../common/task-ids.ts';
import type { Loop } from '../../config/loop.ts';
import type { Dispatcher } from '../../host/dispatcher.ts';
import { type Baseline, prepareToSave, readBaseline, type Score, saveBaseline } from './baseline.ts';
import { casesOf, type EvalCase, type NamedCase } from './cases.ts';
import { unmetExpectations } from './expectations.ts';

export interface EvalOptions {
  /** The file of an earlier run's results to compare with, and the file in which to keep this run's. */
  baseline?: string;
  save?: string;
  /** How many cases run at once. By default 4. */
  concurrency?: number;
  /** Cancels the cases that are running, and rejects. */
  signal?: AbortSignal;
}

export interface CaseResult extends Score {
  task_id: string;
  status: Status;
  rounds: number;
  /** Each expectation that was not met. */
  failures: string[];
}

export interface Totals {
  cases: number;
  passed: number;
  pass_rate: number | null;
  tokens: number;
  cost: number | null;
}

export interface EvalReport {
  loop: string;
  definition: string;
  total: Totals;
  /** In the order given. */
  cases: CaseResult[];
  /** The cases that fail and are not on record in the baseline as failing. The command exits 1 if there is one. */
  regressions: string[];
  /** `before` and `now` are over the cases that both runs have. */
  baseline: {
    definition: string;
    before: Totals;
    now: Totals;
    fixed: string[];
    added: string[];
    removed: string[];
  } | null;
  saved: boolean;
}

const CONCURRENCY = 4;

const idsOf = (scores: Score[]) => scores.map(({ id }) => id);

function totalOf(scores: Score[]): Totals {
  const passed = scores.filter(({ pass }) => pass).length;
  const costs = scores.flatMap(({ cost }) => cost ?? []);
  return {
    cases: scores.length,
    passed,
    pass_rate: scores.length > 0 ? passed / scores.length : null,
    tokens: scores.reduce((sum, { tokens }) => sum + tokens, 0),
    cost: costs.length > 0 ? costs.reduce((sum, cost) => sum + cost) : null,
  };
}

function compare(cases: Score[], baseline: Baseline | undefined): Pick<EvalReport, 'regressions' | 'baseline'> {
  const passedBefore = new Map(baseline?.cases.map(({ id, pass }) => [id, pass]));
  const regressions = idsOf(cases.filter(({ id, pass }) => !pass && passedBefore.get(id) !== false));
  if (!baseline) return { regressions, baseline: null };
  const present = new Set(idsOf(cases));
  return {
    regressions,
    baseline: {
      definition: baseline.definition,
      before: totalOf(baseline.cases.filter(({ id }) => present.has(id))),
      now: totalOf(cases.filter(({ id }) => passedBefore.has(id))),
      fixed: idsOf(cases.filter(({ id, pass }) => pass && passedBefore.get(id) === false)),
      added: idsOf(cases.filter(({ id }) => !passedBefore.has(id))),
      removed: idsOf(baseline.cases.filter(({ id }) => !present.has(id))),
    },
  };
}

/** Leaves nothing for a person to answer, or for whoever serves the loop to pick up. */
const cancelCase = (dispatcher: Dispatcher, task_id: string) => cancelIfOpen(dispatcher, task_id, 'eval');

async function runCase(dispatcher: Dispatcher, loop: Loop, task_id: string, given: NamedCase): Promise<CaseResult> {
  const { id, expect = {}, ...task } = given;
  const outcome = await runTask(dispatcher, loop, { ...task, id: task_id });
  const { status, rounds, usage } = outcome;
  if (status === 'waiting') await cancelCase(dispatcher, task_id);
  const failures = unmetExpectations(expect, outcome);
  const tokens = usage.input_tokens + usage.output_tokens;
  return { id, pass: failures.length === 0, failures, task_id, status, rounds, tokens, cost: usage.cost };
}

async function runCases(dispatcher: Dispatcher, loop: Loop, cases: NamedCase[], options: EvalOptions) {
  const { concurrency = CONCURRENCY, signal } = options;
  checkConcurrency(concurrency);
  const limit = pLimit(concurrency);
  const running = new Set<string>();
  const cancelAll = () => Promise.allSettled([...running].map((task_id) => cancelCase(dispatcher, task_id)));
  let done = 0;
  signal?.throwIfAborted();
  signal?.addEventListener('abort', cancelAll);
  try {
    return await limit.map(cases, async (given) => {
      const task_id = newTaskId(dispatcher.core.clock);
      try {
        running.add(task_id);
        const result = await runCase(dispatcher, loop, task_id, given);
        running.delete(task_id);
        signal?.throwIfAborted();
        dispatcher.core.notify(
          `${++done}/${cases.length} ${result.pass ? 'pass' : 'FAIL'} ${JSON.stringify(result.id)}`,
        );
        return result;
      } catch (error) {
        limit.clearQueue();
        throw error;
      }
    });
  } finally {
    signal?.removeEventListener('abort', cancelAll);
    await cancelAll();
  }
}

export async function evaluate(
  dispatcher: Dispatcher,
  loop: Loop,
  given: string | EvalCase[],
  options: EvalOptions,
): Promise<EvalReport> {
  const { baseline, save } = options;
  const named = casesOf(given, loop, dispatcher.core.notify);
  const before = baseline === undefined ? undefined : readBaseline(baseline);
  if (save !== undefined) prepareToSave(save);

  const cases = await runCases(dispatcher, loop, named, options);
  const { name, hash } = loop.definition;
  const report = { loop: name, definition: hash, total: totalOf(cases), cases, ...compare(cases, before) };
  if (save === undefined) return { ...report, saved: false };
  // A run with regressions must not overwrite its own baseline, or the next run would pass.
  const saved = report.regressions.length === 0 || baseline === undefined || resolve(baseline) !== resolve(save);
  if (saved) saveBaseline(save, report);
  return { ...report, saved };
}
