/** What becomes of an assignment's result: a handoff, the next subtask, a move, or a finished job. */

import type { z } from 'zod';
import { Judgement, Review } from '../../protocol/answers.ts';
import { BOUNDS } from '../../protocol/bounds.ts';
import type { RoleSpec } from '../../protocol/definition.ts';
import { describeIssues, type Payload } from '../../protocol/envelope.ts';
import { largeIntegerAdvice, largeIntegerIn } from '../../protocol/integers.ts';
import { isObject, parseJson } from '../../protocol/json.ts';
import { schemaProblem } from '../../protocol/json-schema.ts';
import { answerOf, type Product, produces, traitsOf } from '../../protocol/role-kinds.ts';
import { asText, byteLength } from '../../protocol/text.ts';
import type { Handoff, Result } from '../../protocol/work.ts';
import { handoffProblem } from '../roles/handoff.ts';
import { writeCell } from './blackboard.ts';
import type { FinishedJob, Job, Plan } from './job.ts';
import { redirectJob, removeJob } from './jobs.ts';
import { setMoveFromDispatches } from './moves.ts';
import { openIncident } from './recovery/incident.ts';
import { roleNamed, type Task } from './task.ts';

const ANSWER_SCHEMAS: Partial<Record<Product, z.ZodType>> = { verdict: Review, consensus: Judgement };

/** A command or an external program may give its JSON as text. */
export function parsedAnswer({ recorder }: Task, role: RoleSpec, output: unknown): unknown {
  const wantsJson = !produces(role, 'work') || (role.output !== undefined && role.output.type !== 'string');
  const parsed = wantsJson && role.runs !== 'model' && typeof output === 'string' ? parseJson(output) : undefined;
  if (parsed === undefined || parsed === null) return output;
  const isQuoted = recorder.decide('quotes_integers', () => (largeIntegerIn(parsed) ? true : undefined));
  return isQuoted ? parsed : JSON.parse(String(output));
}

function answerProblem(role: RoleSpec, output: unknown): string | undefined {
  if (byteLength(asText(output)) > BOUNDS.answerBytes) return `it is over the limit of ${BOUNDS.answerBytes} bytes`;
  const error = ANSWER_SCHEMAS[traitsOf(role).produces]?.safeParse(output).error;
  if (error) return describeIssues(error);
  const problem = role.output && schemaProblem(role.output, answerOf(role, output));
  return problem && problem + largeIntegerAdvice(output, problem);
}

export function takeResult(task: Task, job: Job, result: Result): void {
  const output = parsedAnswer(task, job.role, result.output);
  if (result.error != null) {
    const error = isObject(result.error) ? (result.error.message ?? result.error) : result.error;
    openIncident(task, 'role_error', asText(error), job);
  } else if (result.handoff) {
    handOff(task, job, result.handoff);
  } else if (produces(job.role, 'move')) {
    const problem = setMoveFromDispatches(task, job.role, output);
    if (problem) openIncident(task, 'illegal_move', problem, job);
    else finishJob(task, job, output);
  } else {
    const problem = task.recorder.decide('invalid_answer', () => answerProblem(job.role, output));
    if (problem) openIncident(task, 'invalid_answer', `its answer does not fit: ${problem}`, job);
    else if (job.plan) finishSubtask(task, job, job.plan, output);
    else finishJob(task, job, output, result);
  }
}

/** Gives the job to another role, with what is known so far. One without a schema of its own answers in the stage's. */
export function reassignJob(task: Task, job: Job, next: RoleSpec, context: unknown): void {
  const { output, name: output_of } = job.owner;
  const inherits = task.recorder.decide('inherits_schema', () =>
    output && !next.output && !job.plan ? true : undefined,
  );
  const role = inherits ? { ...next, output, output_of } : next;
  const from = job.role.name;
  writeCell(task, { key: `handover.${job.attempt?.id}`, value: context, by: from }, job);
  redirectJob(job, { role, goal: job.goal, extra: { ...job.extra, handover: { from, context } } });
  job.depth += 1;
}

function handOff(task: Task, job: Job, handoff: Handoff): void {
  const problem = handoffProblem(job.role, handoff);
  const next = roleNamed(task, handoff.next_agent_id);
  if (next && !problem) reassignJob(task, job, next, handoff.handover_context);
  else openIncident(task, 'handoff_failed', problem ?? `there is no role "${handoff.next_agent_id}"`, job);
}

/** Subtasks run in order, each on the files and with the answers of those before it. */
export function nextSubtask(job: Job, plan: Plan): boolean {
  const goal = plan.subtasks[plan.answers.length];
  if (goal === undefined) return false;
  const { role, extra } = plan.whole;
  job.plan = plan;
  redirectJob(job, { role: { ...role, output: undefined }, goal, extra });
  return true;
}

function finishSubtask(task: Task, job: Job, before: Plan, output: unknown): void {
  const plan = { ...before, answers: [...before.answers, { role: `subtask ${before.answers.length + 1}`, output }] };
  job.reflections = 0;
  if (nextSubtask(job, plan)) return;
  const { role, goal, extra } = plan.whole;
  const joined = plan.answers.map((answer) => asText(answer.output)).join('\n\n');
  job.plan = plan.parent;
  job.depth -= 1;
  if (role.output) {
    const instructions = ['The subtasks are done. Join their answers into one, and do none of their work again.'];
    redirectJob(job, { role, goal, extra: { ...extra, answers: [...plan.answers], instructions } });
  } else if (plan.parent) {
    finishSubtask(task, job, plan.parent, joined);
  } else {
    finishJob(task, { ...job, ...plan.whole }, joined);
  }
}

export function finishJob(
  task: Task,
  job: Job,
  output: unknown,
  ran: Pick<Result, 'checks' | 'check_evidence'> = {},
): void {
  const { stage } = task.flow;
  removeJob(task, job);
  if (!stage) return;
  const finished = { job, message: task.cause, output, checks: ran.checks ?? [], evidence: ran.check_evidence ?? [] };
  const changedFiles = produces(job.owner, 'work') && job.tree !== undefined && job.tree !== stage.baseTree;
  task.flow.stage = {
    ...stage,
    finished: [...stage.finished, finished],
    unmerged: changedFiles ? [...stage.unmerged, finished] : stage.unmerged,
  };
}

/** A job whose changes conflict with those before it is reopened, in declared order. Nothing is ever overwritten. */
export function takeMerge(task: Task, { tree, changed_files, conflicts }: Payload<'merge'>): void {
  const { stage } = task.flow;
  if (!stage) return;
  const pathsOf = ({ job }: FinishedJob) =>
    conflicts.find(({ assignment_id }) => assignment_id === job.attempt?.id)?.paths;
  task.work.tree = tree;
  task.work.changedFiles = changed_files;
  task.flow.stage = { ...stage, unmerged: [], finished: stage.finished.filter((finished) => !pathsOf(finished)) };
  for (const finished of stage.unmerged.toSorted((a, b) => a.job.slot - b.job.slot)) {
    const paths = pathsOf(finished);
    if (!paths) continue;
    const job = { ...finished.job, tree: undefined, conflicted: true };
    if (task.end.ending && !task.end.ending.limit) {
      task.end.suspended &&= { ...task.end.suspended, jobs: [...task.end.suspended.jobs, { ...job, phase: 'ready' }] };
      continue;
    }
    task.jobs.push(job);
    openIncident(task, 'merge_conflict', `its changes conflict with a parallel role's in ${paths.join(', ')}`, job);
  }
}
