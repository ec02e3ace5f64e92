/** Carries out each of the six strategies. */

import { type Limits, outageLimit, type Strategy } from '../../../protocol/definition.ts';
import type { Fact } from '../../../protocol/facts.ts';
import type { Decision, Reflection, Trigger } from '../../../protocol/work.ts';
import { timestamp } from '../../base/actor.ts';
import { NO_ROUNDS } from '../../stuck/rounds.ts';
import { limitEnding } from '../budget.ts';
import { endTask } from '../ending.ts';
import type { Ending } from '../job.ts';
import { revoke } from '../jobs.ts';
import { askQuestion } from '../questions.ts';
import { finishJob, nextSubtask, reassignJob } from '../results.ts';
import { emit, roleNamed } from '../task.ts';
import type { IncidentContext } from './incident.ts';
import { adoptOfferedDefinition, askAboutMismatch } from './mismatch.ts';
import { outageDeadline } from './outage.ts';
import { backOff, nextModel, RULES, rolesConcerned } from './rules.ts';

type StrategyHandler = (situation: IncidentContext, decision: Decision, by: Reflection['decided_by']) => void;

/** The triggers that mean an assignment has reached a limit. Stopping at one can be undone by raising the limit. */
const LIMIT_BY_TRIGGER: Partial<Record<Trigger, keyof Limits>> = {
  step_limit: 'max_steps',
  role_timeout: 'role_timeout',
};

/** Lets the work go on. An assignment that has reached a limit cannot, so a new one starts from its files. */
function continueWork(
  { task, job, incident }: IncidentContext,
  { delay_ms, instruction, model }: Decision,
  forget: boolean,
): void {
  if (!job) {
    const heard = [`Feedback from the user: ${incident.evidence}`, instruction].filter(Boolean).join('\n');
    if (incident.trigger === 'feedback') task.recovery.feedback = [...task.recovery.feedback, heard];
    else task.flow.remark = instruction;
    task.work.convergence = NO_ROUNDS;
    return;
  }
  if (model !== undefined) task.recovery.models = new Map(task.recovery.models).set(job.role.name, model);
  if (LIMIT_BY_TRIGGER[incident.trigger]) revoke(task, job, incident.evidence);
  job.resume = { ...(forget && { forget }), ...(instruction !== undefined && { instruction }) };
  job.phase = delay_ms ? 'delayed' : 'ready';
  job.due = delay_ms ? task.at + delay_ms : undefined;
}

const retry: StrategyHandler = (situation, decision) => {
  const { task, job, incident } = situation;
  if (decision.outage && job?.outage && !job.outage.isWaiting) {
    job.outage = { ...job.outage, isWaiting: true };
    const payload = { since: timestamp(job.outage.since), until: timestamp(outageDeadline(task, job.outage)) };
    emit(task, { type: 'outage', payload }, { assignment_id: incident.assignment_id });
  }
  if (decision.mismatch === 'adopt') adoptOfferedDefinition(situation);
  continueWork(situation, decision, true);
};

const escalate: StrategyHandler = (situation, decision) => {
  const { task, job, incident } = situation;
  const role = decision.role === undefined ? undefined : roleNamed(task, decision.role);
  (job ?? task.recovery).escalated = true;
  if (job && role) {
    revoke(task, job, `${role.name} takes over`);
    reassignJob(task, job, role, {
      problem: incident.evidence,
      cause: decision.root_cause,
      advice: decision.instruction,
    });
    return;
  }
  for (const concerned of rolesConcerned(situation)) {
    const model = nextModel(situation, concerned, 'escalate_to');
    if (model !== undefined) task.recovery.models = new Map(task.recovery.models).set(concerned.name, model);
  }
  continueWork(situation, decision, true);
};

const decompose: StrategyHandler = ({ task, job }, { subtasks = [] }) => {
  if (!job) return;
  revoke(task, job, 'its goal was split');
  job.depth += 1;
  nextSubtask(job, {
    whole: { role: job.role, goal: job.goal, extra: job.extra },
    subtasks,
    answers: [],
    parent: job.plan,
  });
};

function describe({ job, incident }: IncidentContext): string {
  const evidence = incident.evidence.trim().replace(/\.$/, '');
  if (incident.trigger === 'no_convergence') return `The rounds no longer converge: ${evidence}`;
  if (incident.trigger === 'feedback') return `The user gave feedback: ${evidence}`;
  return `Role "${job?.role.name}" cannot go on (${incident.trigger}): ${evidence}`;
}

const askHuman: StrategyHandler = (situation, { instruction, mismatch }) => {
  if (mismatch) return askAboutMismatch(situation);
  const { task, incident } = situation;
  const choices = 'Approve to try again, reject to stop, or give an instruction as text.';
  const kind = incident.trigger === 'unknown_outcome' ? 'unknown_outcome' : 'recovery';
  const text = [`${describe(situation)}.`, instruction, choices].filter(Boolean).join(' ');
  task.recovery.incidents.push({ ...incident, referred: true });
  askQuestion(task, { about: 'incident', id: incident.id }, { kind, text }, incident.assignment_id);
};

/** The limit that left the rules nothing more to try, if one did. */
function limitReached({ task, job, incident }: IncidentContext): Fact<'exhausted'> | undefined {
  const { known, otherwise } = RULES[incident.trigger];
  const { max_retries, max_reflections } = task.limits;
  if (otherwise && (job ?? task.recovery).reflections >= max_reflections) return 'max_reflections';
  const mayWait = outageLimit(task.limits) > 0 && task.definition.supervisor.strategies.includes('retry');
  if (job?.outage && mayWait) return 'max_outage';
  return known?.includes(backOff) && incident.attempts > max_retries ? 'max_retries' : undefined;
}

const WHAT_WAS_TRIED: Record<Fact<'exhausted'>, (situation: IncidentContext) => string> = {
  max_reflections: ({ task }) => `${task.limits.max_reflections} reflections in a row brought no progress`,
  max_retries: ({ incident: { attempts } }) => `It was tried ${attempts === 1 ? 'once' : `${attempts} times`}`,
  max_outage: () => 'It did not come back in time',
};

function endingOf(situation: IncidentContext, decision: Decision, by: Reflection['decided_by']): Ending {
  const { task, job, incident } = situation;
  const { otherwise } = RULES[incident.trigger];
  const limit = LIMIT_BY_TRIGGER[incident.trigger];
  const subject = { incident, reflections: (job ?? task.recovery).reflections, limits: task.limits };
  const exhausted =
    by === 'rules' && !incident.unanswered
      ? task.recorder.decide('exhausted', () => limitReached(situation), subject)
      : undefined;
  const reached = exhausted && { limit: exhausted, says: WHAT_WAS_TRIED[exhausted](situation) };
  const cause = reached?.limit === 'max_reflections' ? (job ?? task.recovery).rootCause : decision.root_cause;
  const what = `${describe(situation)}${cause ? `. Root cause: ${cause.replace(/\.$/, '')}` : ''}`;
  // Without `otherwise`, the failure is of a kind on which no model call is spent.
  const explained = by !== 'rules' || !otherwise || cause !== undefined;
  if (limit) return { ...limitEnding(task, limit, what), explained };
  const status = incident.trigger === 'no_convergence' ? 'incomplete' : 'failed';
  // Only a lone job gets a resumable stop: other jobs are revoked, and resuming would repeat their work.
  const isAlone = job !== undefined && task.jobs.length === 1;
  if (reached && isAlone) return { ...limitEnding(task, reached.limit, `${what}. ${reached.says}`), status, explained };
  let why = '';
  if (reached) why = ` ${reached.says} (limits.${reached.limit}).`;
  else if (incident.unanswered) why = ' Nobody answered in time (approvals.timeout).';
  else if (by === 'human') why = ' A person chose to stop.';
  return { status, reason: `${what}.${why}`, explained };
}

const abort: StrategyHandler = (situation, decision, by) => {
  const { task, job } = situation;
  if (task.end.ending && !job) {
    if (decision.root_cause)
      task.end.ending = { ...task.end.ending, reason: `${task.end.ending.reason} Root cause: ${decision.root_cause}` };
    return;
  }
  const ending = endingOf(situation, decision, by);
  if (job && task.flow.stage?.node.for_each?.on_error === 'continue') {
    // If every item fails, a retry resumes the assignments as they stood.
    const givenUp = { ...job, tree: undefined };
    revoke(task, job, 'its item was given up');
    finishJob(task, givenUp, { error: describe(situation) });
  } else if (job && (ending.limit || task.end.ending)) {
    job.phase = 'blocked';
    job.blockedBy = ending;
    if (ending.status === 'failed' && !task.end.ending) endTask(task, ending);
  } else {
    endTask(task, ending);
  }
};

const STRATEGIES: Record<Strategy, StrategyHandler> = {
  retry,
  adjust_and_retry: (situation, decision) => continueWork(situation, decision, false),
  decompose,
  escalate,
  human: askHuman,
  abort,
};

/** Journals the decision with its trigger, evidence and maker, and carries it out. */
export function applyDecision(
  situation: IncidentContext,
  decision: Decision,
  decided_by: Reflection['decided_by'],
): void {
  const { task, incident } = situation;
  const { trigger, evidence, assignment_id } = incident;
  task.recovery.incidents = task.recovery.incidents.filter(({ id }) => id !== incident.id);
  if (decision.root_cause) (situation.job ?? task.recovery).rootCause = decision.root_cause;
  emit(task, { type: 'reflection', payload: { trigger, ...decision, decided_by, evidence } }, { assignment_id });
  STRATEGIES[decision.strategy](situation, decision, decided_by);
}
