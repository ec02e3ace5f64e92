/** How a task ends: its work is stopped, its outcome is journaled, and the memory role is set to learn from it. */

import type { Outcome, Status } from '../../protocol/outcome.ts';
import { USER } from '../../protocol/subjects.ts';
import { asText, clip } from '../../protocol/text.ts';
import { MEMORY_STEPS } from '../roles/memory.ts';
import { describeFinding } from '../roles/sections.ts';
import { failedRounds } from './briefing.ts';
import { exhaustion } from './budget.ts';
import { spendingOf } from './fork.ts';
import { assign, revoke } from './jobs.ts';
import { close } from './questions.ts';
import { bestRound, outputOf } from './rounds.ts';
import { type Ending, emit, type Round, roleOfKind, type Task } from './state.ts';

const LESSON_ROUNDS = 10;
const LESSON_CHARS = 2000;

/** A task that a limit stops keeps its jobs, parked, since it can be carried on. */
export function end(task: Task, ending: Ending): void {
  task.ending = ending;
  if (ending.limit) return;
  if (ending.status === 'failed')
    task.suspended ??= { jobs: task.jobs.map((job) => ({ ...job })), incidents: task.incidents };
  for (const job of task.jobs) revoke(task, job, `the task has ended ${ending.status}`);
  for (const open of task.questions) close(task, open, { decision: 'reject', by: `the task's end (${ending.status})` });
  task.jobs = [];
  task.incidents = [];
}

function workOf(task: Task, best: () => Round | undefined): Pick<Task, 'output' | 'tree' | 'changedFiles'> {
  const { ending, stage } = task;
  if (!ending || ending.status === 'succeeded') return task;
  const isPartial = stage !== undefined && !stage.halted && stage.finished.length > 0;
  const partial = isPartial && outputOf(task, stage);
  return best() ?? (partial ? { ...task, output: partial.output } : task);
}

export function outcomeOf(task: Task, status: Status, best = () => bestRound(task)): Outcome {
  const { output, tree, changedFiles } = workOf(task, best);
  const questions = task.outcome || task.ending ? [] : task.questions.map(({ question }) => question);
  const dissents = task.definition.flow.type === 'debate' && status === 'incomplete';
  return {
    task_id: task.id,
    loop: task.start.loop,
    goal: task.start.goal,
    created_at: task.created_at,
    definition: task.definition.hash,
    status,
    output,
    reason: status === 'waiting' ? `It waits for an answer: ${questions[0]?.text}` : (task.ending?.reason ?? null),
    rounds: task.rounds.length,
    changed_files: changedFiles,
    verdicts: task.rounds.flatMap(({ verdicts }) => verdicts),
    questions,
    ...spendingOf(task),
    ...(tree !== undefined && { tree }),
    ...(dissents && { dissent: [...(task.rounds.at(-1) ?? task).answers] }),
  };
}

export function conclude(task: Task, ending: Ending): void {
  const draft = outcomeOf(task, ending.status, () => {
    const best = task.recorder.decide('best_round', () => bestRound(task)?.round, { rounds: failedRounds(task) });
    return task.rounds.find(({ round }) => round === best);
  });
  const message = emit(task, { type: 'outcome', payload: draft }, { to: USER });
  task.outcome = message.type === 'outcome' ? message.payload : draft;
  // What rests on made-up results must teach nothing, and what a fork shares has been learnt already.
  if (ending.status !== 'cancelled' && !task.fork && !task.start.mocks) distil(task, task.outcome);
}

function distil(task: Task, { status, reason, output }: Outcome): void {
  const role = roleOfKind(task, 'memory');
  if (!role) return;
  const brief = (value: unknown) => clip(asText(value), LESSON_CHARS);
  const rounds = task.rounds.slice(-LESSON_ROUNDS).map((round) => ({
    round: round.round,
    answer: brief(round.output),
    findings: round.verdicts.flatMap(({ pass, findings }) =>
      pass ? [] : findings.map(({ item, ...finding }) => ({ problem: brief(describeFinding(finding)), item })),
    ),
  }));
  const { id } = assign(task, {
    goal: task.start.goal,
    input: null,
    context: { ending: { status, reason }, output: brief(output), rounds },
    role: role.runs === 'model' && exhaustion(task) ? { ...role, runs: 'rules' } : role,
    budget: { steps: MEMORY_STEPS, max_steps: MEMORY_STEPS, role_timeout: task.limits.role_timeout },
  });
  task.distilling = [...task.distilling, id];
}
