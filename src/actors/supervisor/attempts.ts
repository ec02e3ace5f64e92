/**
 * `loop.attempts`: several runs of the flow in one task. The task holds the parts of one attempt at a time, and keeps the
 * others beside it, so the rest of the supervisor knows of one flow only. Budget, clock and ids are the whole task's.
 */
import type { Job } from './job.ts';
import { type AttemptParts, emit, type OpenQuestion, type Task } from './task.ts';

function partsOf({ flow, jobs, work, recovery, blackboard, questions, end }: Task): AttemptParts {
  return { flow, jobs, work, recovery, blackboard, open: questions.open, ending: end.ending, suspended: end.suspended };
}

function withParts(task: Task, { open, ending, suspended, ...parts }: AttemptParts) {
  return { ...parts, questions: { ...task.questions, open }, end: { ...task.end, ending, suspended } };
}

/** The parts as a draft holds them. */
function copyOf(parts: AttemptParts): AttemptParts {
  const { flow, jobs, work, recovery } = parts;
  return {
    ...parts,
    flow: { ...flow },
    jobs: jobs.map((job) => ({ ...job })),
    work: { ...work },
    recovery: { ...recovery, incidents: recovery.incidents.map((incident) => ({ ...incident })) },
  };
}

export function startAttempts(task: Task): void {
  const { attempts: count = 1 } = task.definition;
  if (count === 1) return;
  const numbers = Array.from({ length: count }, (_, index) => index + 1);
  const others = new Map(numbers.slice(1).map((number) => [number, copyOf(partsOf(task))]));
  task.attempts = { current: 1, others, unvisited: [] };
  for (const attempt of numbers) emit(task, { type: 'attempt', payload: { attempt, status: 'running' } });
}

export function switchTo(task: Task, number: number | undefined): void {
  const { attempts } = task;
  const parts = number === undefined ? undefined : attempts?.others.get(number);
  if (!attempts || !parts || number === undefined) return;
  const others = new Map(attempts.others).set(attempts.current, partsOf(task));
  others.delete(number);
  Object.assign(task, withParts(task, copyOf(parts)));
  task.attempts = { ...attempts, current: number, others };
}

/** The task as each of its attempts has it, in order. Only for reading. */
export function attemptsOf(task: Task): Task[] {
  const { attempts } = task;
  if (!attempts) return [task];
  const others = [...attempts.others].map(([current, parts]) => ({
    ...task,
    ...withParts(task, parts),
    attempts: { ...attempts, current },
  }));
  return [task, ...others].sort((a, b) => Number(numberOf(a)) - Number(numberOf(b)));
}

export const numberOf = (task: Task | undefined): number | undefined => task?.attempts?.current;

/** The field by which a message names its attempt, in a task that has several. */
export const attemptField = ({ attempts }: Task) => attempts && { attempt: attempts.current };

/** The other attempts that have not ended. */
export const rivalsOf = (task: Task): Task[] =>
  task.attempts ? attemptsOf(task).filter((other) => other !== task && !other.end.ending) : [];

export const allJobs = (task: Task | undefined): readonly Job[] =>
  task?.attempts ? attemptsOf(task).flatMap(({ jobs }) => jobs) : (task?.jobs ?? []);

export const liveJobs = (task: Task): readonly Job[] =>
  task.attempts ? [task, ...rivalsOf(task)].flatMap(({ jobs }) => jobs) : task.jobs;

export const openQuestions = (task: Task): readonly OpenQuestion[] =>
  task.attempts
    ? attemptsOf(task).flatMap((each) => (each === task || !each.end.ending ? each.questions.open : []))
    : task.questions.open;

export function inEachAttempt(task: Task, change: (task: Task) => void): void {
  const current = numberOf(task);
  for (const number of attemptsOf(task).map(numberOf)) {
    switchTo(task, number);
    change(task);
  }
  switchTo(task, current);
}

/** Any message may free budget or pass a deadline, so each attempt that goes on is looked at once after it. */
export function scheduleVisits(task: Task): void {
  task.attempts &&= { ...task.attempts, unvisited: rivalsOf(task).flatMap((other) => numberOf(other) ?? []) };
}

export function visitNextAttempt(task: Task): void {
  const [next, ...unvisited] = task.attempts?.unvisited ?? [];
  task.attempts &&= { ...task.attempts, unvisited };
  switchTo(task, next);
}
