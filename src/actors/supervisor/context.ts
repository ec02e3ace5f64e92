/** What each kind of role is told of the task. */

import type { RoleAnswer } from '../../protocol/outcome.ts';
import { type Product, traitsOf } from '../../protocol/role-kinds.ts';
import { asText, clip } from '../../protocol/text.ts';
import type { Context } from '../../protocol/work.ts';
import { describeFinding } from '../roles/sections.ts';
import { INPUT, withoutList } from './items.ts';
import type { Job } from './job.ts';
import { legalMovesOf } from './moves.ts';
import { failedRounds, findingsOf } from './rounds.ts';
import { type Round, roleNamed, type Task } from './task.ts';

const ROUNDS_IN_FULL = 3;
const ROUNDS_IN_BRIEF = 20;
const LINE_CHARS = 200;
const ANSWER_CHARS = 2000;
const DECISIONS_SHOWN = 30;

function roundsFor(rounds: readonly Round[], role: string): Context {
  if (rounds.length === 0) return {};
  const older = rounds.slice(0, -ROUNDS_IN_FULL).slice(-ROUNDS_IN_BRIEF);
  const line = (round: Round) =>
    clip(`Round ${round.round}: ${findingsOf(round).map(describeFinding).join('; ')}`, LINE_CHARS);
  return {
    rounds: rounds.slice(-ROUNDS_IN_FULL).map((round) => ({
      round: round.round,
      answer: round.answers.find((answer) => answer.role === role)?.output,
      findings: findingsOf(round),
    })),
    ...(older.length > 0 && { earlier_rounds: older.map(line).join('\n') }),
  };
}

/** Where the task stands, in brief. */
export function describeState(task: Task): string {
  const last = task.work.rounds.at(-1);
  const isMachine = task.definition.flow.type === 'machine';
  return [
    isMachine
      ? `State: ${task.flow.stage?.node.name}. No state is entered more than ${task.limits.max_rounds} times.`
      : `Rounds so far: ${task.work.rounds.length} of at most ${task.limits.max_rounds}.`,
    task.work.tree !== undefined &&
      `Changed files: ${clip(task.work.changedFiles.join(', '), ANSWER_CHARS) || 'none'}.`,
    ...task.work.answers.map(({ role, output }) => `Latest answer of ${role}: ${clip(asText(output), ANSWER_CHARS)}`),
    ...(last?.verdicts ?? []).flatMap(({ role, pass, findings }) => [
      `In round ${last?.round}, ${role} ${pass ? 'passed' : 'rejected'} the work.`,
      ...findings.map((finding) => `- ${clip(describeFinding(finding), ANSWER_CHARS)}`),
    ]),
    last && last.answers !== task.work.answers && 'More work has been done since that round, and is not yet checked.',
  ]
    .filter(Boolean)
    .join('\n');
}

/** The task's input, as the job gets it. */
export function inputFor(task: Task, job: Job): unknown {
  const input = task.start.input ?? null;
  return job.extra.item === undefined ? input : withoutList(task, INPUT, input);
}

function executorContext(task: Task, job: Job): Context {
  const rounds = failedRounds(task);
  const isItem = job.extra.item !== undefined;
  // Its own answer is shown with its round, if it has been judged.
  const isShown = (answer: RoleAnswer) =>
    answer.role !== job.owner.name || !(isItem || rounds.at(-1)?.answers.includes(answer));
  const answers = task.work.answers
    .filter(isShown)
    .map(({ role, output }) => ({ role, output: withoutList(task, role, output) }))
    .filter(({ output }) => !isItem || output !== null);
  const history = roundsFor(rounds, job.owner.name);
  const ownAnswer = (answer: unknown) => (isItem && Array.isArray(answer) ? answer[job.slot] : answer);
  return {
    thread: task.start.history,
    answers: [...answers, ...(job.plan?.answers ?? [])],
    moves: job.role.handoff?.map((name) => ({ name, description: roleNamed(task, name)?.description ?? '' })),
    ...history,
    ...(isItem && { rounds: history.rounds?.map((round) => ({ ...round, answer: ownAnswer(round.answer) })) }),
  };
}

const CONTEXT_BY_PRODUCT: Partial<Record<Product, (task: Task, job: Job) => Context>> = {
  work: executorContext,
  verdict: ({ work, definition, start }) => ({
    thread: start.history,
    output: work.output,
    ...(definition.roles.some(({ tools }) => tools.includes('fetch_url')) && { cites_sources: true }),
  }),
  consensus: ({ work, start }) => ({ thread: start.history, answers: [...work.answers] }),
  move: (task) => ({
    thread: task.start.history,
    state: describeState(task),
    decisions: task.flow.decisions.slice(-DECISIONS_SHOWN),
    moves: legalMovesOf(task).map(({ name, description }) => ({ name, description })),
  }),
};

export const takesFeedback = ({ role }: Job): boolean => traitsOf(role).takesFeedback === true;

export function contextFor(task: Task, job: Job): Context {
  const instructions = [
    ...(takesFeedback(job) ? [...task.recovery.feedback, task.flow.stage?.remark] : []),
    ...(job.extra.instructions ?? []),
  ].filter((text) => text !== undefined);
  const context = {
    ...(job.goal !== task.start.goal && { task_goal: task.start.goal }),
    ...CONTEXT_BY_PRODUCT[traitsOf(job.role).produces]?.(task, job),
    ...(task.flow.signalInputs.size > 0 && {
      signals: [...task.flow.signalInputs].map(([name, input]) => ({ name, input })),
    }),
    ...job.extra,
    instructions,
  };
  const isEmpty = (key: string, value: unknown) =>
    value === undefined || (key !== 'item' && key !== 'output' && Array.isArray(value) && value.length === 0);
  return Object.fromEntries(Object.entries(context).filter(([key, value]) => !isEmpty(key, value)));
}
