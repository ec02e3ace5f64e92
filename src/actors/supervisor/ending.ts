/** How a task ends: its work is stopped, its outcome is journaled, and the memory role is set to learn from it. */

import { summariseEvidence, type TaskEvidence } from '../../protocol/evidence.ts';
import type { Outcome, Status } from '../../protocol/outcome.ts';
import { produces } from '../../protocol/role-kinds.ts';
import { USER } from '../../protocol/subjects.ts';
import { shownOptions } from '../../protocol/task-options.ts';
import { asText, clip } from '../../protocol/text.ts';
import { MEMORY_STEPS } from '../roles/memory.ts';
import { describeFinding } from '../roles/sections.ts';
import { attemptField, openQuestions } from './attempts.ts';
import { budgetEnding, needsLargerGrant } from './budget.ts';
import { spendingOf } from './fork.ts';
import type { Ending } from './job.ts';
import { revoke, sendAssignment } from './jobs.ts';
import { closeQuestion } from './questions.ts';
import { bestRound, failedRounds, findingsOf, outputOf } from './rounds.ts';
import { emit, type Round, roleFor, type Task } from './task.ts';

const LESSON_ROUNDS = 10;
const LESSON_CHARS = 2000;

/** Decides how the task ends. The chart's `ending` state does the rest. */
export function endTask(task: Task, ending: Ending | undefined): void {
  task.end.ending = ending;
}

/** A failure keeps a copy of what it revokes, for a retry. */
export function revokeAllWork(task: Task): void {
  const { ending } = task.end;
  if (!ending) return;
  if (ending.status === 'failed')
    task.end.suspended ??= { jobs: task.jobs.map((job) => ({ ...job })), incidents: task.recovery.incidents };
  for (const job of task.jobs)
    revoke(task, job, `the ${task.attempts ? 'attempt' : 'task'} has ended ${ending.status}`);
  for (const open of task.questions.open)
    closeQuestion(task, open, { decision: 'reject', by: `the task's end (${ending.status})` });
  task.jobs = [];
  task.recovery.incidents = [];
  task.end.ending = { ...ending, workRevoked: true };
}

/** The files of a coding agent that a limit stopped. They are not merged, since its job goes on once that is raised. */
function unfinishedFilesOf({ jobs, end }: Task): Pick<Round, 'tree' | 'changedFiles'> | undefined {
  const job =
    end.ending?.limit && jobs.find(({ role, changedFiles }) => produces(role, 'work') && changedFiles?.length);
  return job?.changedFiles && { tree: job.tree, changedFiles: job.changedFiles };
}

/** The work that the task has to show: short of success, its best round, or else what its last stage finished. */
function finalWorkOf(
  task: Task,
  best: () => Round | undefined,
): Pick<Round, 'output' | 'tree' | 'changedFiles'> & { round?: number } {
  const { work, flow, end } = task;
  const { stage } = flow;
  if (!end.ending || end.ending.status === 'succeeded') return work;
  const partial = stage && !stage.halted && stage.finished.length > 0 && outputOf(task, stage);
  return best() ?? (partial ? { ...work, output: partial.output } : { ...work, ...unfinishedFilesOf(task) });
}

/** Each check's latest run, up to the round that is kept. */
function evidenceOf({ work }: Task, tree: string | undefined, round: number | undefined): TaskEvidence | undefined {
  const runs = work.rounds.slice(0, round).flatMap(({ evidence }) => evidence);
  const latest = new Map(runs.map((run) => [JSON.stringify([run.role, run.name]), run]));
  return runs.length > 0 ? summariseEvidence([...latest.values()], tree) : undefined;
}

export function outcomeOf(task: Task, status: Status, best = () => bestRound(task)): Outcome {
  const { output, tree, changedFiles, round } = finalWorkOf(task, best);
  const evidence = evidenceOf(task, tree, round);
  const questions = task.end.outcome || task.end.ending ? [] : openQuestions(task).map(({ question }) => question);
  const dissents = task.definition.flow.type === 'debate' && status === 'incomplete';
  return {
    task_id: task.id,
    loop: task.start.loop,
    goal: task.start.goal,
    ...shownOptions(task.start),
    created_at: task.created_at,
    definition: task.definition.hash,
    status,
    output,
    reason: status === 'waiting' ? `It waits for an answer: ${questions[0]?.text}` : (task.end.ending?.reason ?? null),
    rounds: task.work.rounds.length,
    changed_files: changedFiles,
    verdicts: task.work.rounds.flatMap(({ verdicts }) => verdicts),
    ...(evidence && { evidence }),
    questions,
    ...spendingOf(task),
    ...attemptField(task),
    ...(task.parent && { parent: task.start.parent?.task_id }),
    ...(tree !== undefined && { tree }),
    ...(dissents && { dissent: [...(task.work.rounds.at(-1) ?? task.work).answers] }),
  };
}

export function recordOutcome(task: Task): void {
  const { ending } = task.end;
  if (!ending) return;
  const draft = outcomeOf(task, ending.status, () => {
    const best = task.recorder.decide('best_round', () => bestRound(task)?.round, { rounds: failedRounds(task) });
    return task.work.rounds.find(({ round }) => round === best);
  });
  const message = emit(task, { type: 'outcome', payload: draft }, { to: USER });
  task.end.outcome = message.type === 'outcome' ? message.payload : draft;
  // What rests on made-up results must teach nothing, and what a fork shares has been learnt already.
  const isReal = !task.fork && !task.start.mocks && !task.start.parent?.guard;
  if (ending.status !== 'cancelled' && isReal && !needsLargerGrant(task, ending.limit))
    startLearning(task, task.end.outcome);
}

function startLearning(task: Task, { status, reason, output }: Outcome): void {
  const role = roleFor(task, 'memories');
  if (!role) return;
  const brief = (value: unknown) => clip(asText(value), LESSON_CHARS);
  const rounds = task.work.rounds.slice(-LESSON_ROUNDS).map((round) => ({
    round: round.round,
    answer: brief(round.output),
    findings: findingsOf(round).map(({ item, ...finding }) => ({ problem: brief(describeFinding(finding)), item })),
  }));
  const { id } = sendAssignment(task, {
    goal: task.start.goal,
    input: null,
    context: { ending: { status, reason }, output: brief(output), rounds },
    role: role.runs === 'model' && budgetEnding(task) ? { ...role, runs: 'rules' } : role,
    budget: { steps: MEMORY_STEPS, max_steps: MEMORY_STEPS, role_timeout: task.limits.role_timeout },
  });
  task.end.learning = [...task.end.learning, id];
}
