/** What each kind of role is told of the task. */
import type { RoleSpec } from '../../protocol/definition.ts';
import type { RoleAnswer } from '../../protocol/outcome.ts';
import { asText, clip } from '../../protocol/text.ts';
import type { Context } from '../../protocol/work.ts';
import { describeFinding } from '../roles/sections.ts';
import { INPUT, withoutList } from './items.ts';
import { movesOf } from './moves.ts';
import { type Job, type Round, roleNamed, type Task } from './state.ts';

const ROUNDS_IN_FULL = 3;
const OLDER_ROUNDS = 20;
const LINE_CHARS = 200;
const ANSWER_CHARS = 2000;
const DECISIONS = 30;

const findingsOf = ({ verdicts }: Round) => verdicts.flatMap(({ pass, findings }) => (pass ? [] : findings));

/** The rounds since the last one that passed. */
export function failedRounds({ rounds }: Task): Round[] {
  return rounds.slice(rounds.findLastIndex(({ pass }) => pass) + 1);
}

function roundsFor(rounds: readonly Round[], role: string): Context {
  if (rounds.length === 0) return {};
  const older = rounds.slice(0, -ROUNDS_IN_FULL).slice(-OLDER_ROUNDS);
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
  const last = task.rounds.at(-1);
  const isMachine = task.definition.flow.type === 'machine';
  return [
    isMachine
      ? `State: ${task.stage?.node.name}. No state is entered more than ${task.limits.max_rounds} times.`
      : `Rounds so far: ${task.rounds.length} of at most ${task.limits.max_rounds}.`,
    task.tree !== undefined && `Changed files: ${clip(task.changedFiles.join(', '), ANSWER_CHARS) || 'none'}.`,
    ...task.answers.map(({ role, output }) => `Latest answer of ${role}: ${clip(asText(output), ANSWER_CHARS)}`),
    ...(last?.verdicts ?? []).flatMap(({ role, pass, findings }) => [
      `In round ${last?.round}, ${role} ${pass ? 'passed' : 'rejected'} the work.`,
      ...findings.map((finding) => `- ${clip(describeFinding(finding), ANSWER_CHARS)}`),
    ]),
    last && last.answers !== task.answers && 'More work has been done since that round, and is not yet checked.',
  ]
    .filter(Boolean)
    .join('\n');
}

/** The task's input, as the job gets it. */
export function inputFor(task: Task, job: Job): unknown {
  const input = task.start.input ?? null;
  return job.extra.item === undefined ? input : withoutList(task, INPUT, input);
}

function forExecutor(task: Task, job: Job): Context {
  const rounds = failedRounds(task);
  const isItem = job.extra.item !== undefined;
  // Its own answer is shown with its round, if it has been judged.
  const isShown = (answer: RoleAnswer) =>
    answer.role !== job.owner.name || !(isItem || rounds.at(-1)?.answers.includes(answer));
  const answers = task.answers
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

const CONTEXTS: Partial<Record<RoleSpec['kind'], (task: Task, job: Job) => Context>> = {
  executor: forExecutor,
  validator: ({ output, definition, start }) => ({
    thread: start.history,
    output,
    ...(definition.roles.some(({ tools }) => tools.includes('fetch_url')) && { cites_sources: true }),
  }),
  judge: ({ answers, start }) => ({ thread: start.history, answers: [...answers] }),
  orchestrator: (task) => ({
    thread: task.start.history,
    state: describeState(task),
    decisions: task.decisions.slice(-DECISIONS),
    moves: movesOf(task).map(({ name, description }) => ({ name, description })),
  }),
};

/** The user's feedback is for those who do or direct the work. A validator stays independent of it. */
export const takesFeedback = ({ role }: Job): boolean => role.kind === 'executor' || role.kind === 'orchestrator';

export function contextFor(task: Task, job: Job): Context {
  const instructions = [
    ...(takesFeedback(job) ? [...task.guidance, task.stage?.remark] : []),
    ...(job.extra.instructions ?? []),
  ].filter((text) => text !== undefined);
  const context = {
    ...(job.goal !== task.start.goal && { task_goal: task.start.goal }),
    ...CONTEXTS[job.role.kind]?.(task, job),
    ...job.extra,
    instructions,
  };
  const isEmpty = (key: string, value: unknown) =>
    value === undefined || (key !== 'item' && key !== 'output' && Array.isArray(value) && value.length === 0);
  return Object.fromEntries(Object.entries(context).filter(([key, value]) => !isEmpty(key, value)));
}
