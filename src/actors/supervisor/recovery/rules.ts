/** The recovery rules: which remedies suit each trigger, the cheapest first. No model is asked here. */
import type { RoleSpec } from '../../../protocol/definition.ts';
import type { Decision, Trigger } from '../../../protocol/work.ts';
import { modelOf } from '../jobs.ts';
import type { IncidentContext } from './incident.ts';
import { askToAdopt, retryUnderCurrentDefinition } from './mismatch.ts';
import { nextOutageRetry } from './outage.ts';

/** Undefined if it does not apply. */
export type Remedy = (situation: IncidentContext) => Decision | undefined;

const FIRST_DELAY_MS = 1000;
const LONGEST_DELAY_MS = 60_000;

/** The roles whose work the incident is about. */
export function rolesConcerned({ task, job }: IncidentContext): RoleSpec[] {
  return job ? [job.role] : [...new Set(task.work.latest?.orders.map(({ role }) => role))];
}

/** A job follows a parallel job of its role that has already moved to another model. */
export function nextModel(
  { task, job }: IncidentContext,
  role: RoleSpec,
  way: 'fallback' | 'escalate_to',
): string | undefined {
  const alias = modelOf(task, role);
  if (alias === undefined) return undefined;
  return job && job.model !== alias ? alias : task.definition.models[alias]?.[way];
}

export function strongerModel(situation: IncidentContext): string | undefined {
  return rolesConcerned(situation)
    .map((role) => nextModel(situation, role, 'escalate_to'))
    .find(Boolean);
}

export const backOff: Remedy = (situation) => {
  const { task, job, incident } = situation;
  const { attempts, retry_after_ms = 0 } = incident;
  if (job?.outage?.isWaiting || retry_after_ms > (task.limits.max_outage || Number.POSITIVE_INFINITY)) return undefined;
  if (retry_after_ms > LONGEST_DELAY_MS && fallBack(situation)) return undefined;
  const delay_ms = Math.max(retry_after_ms, Math.min(FIRST_DELAY_MS * 2 ** (attempts - 1), LONGEST_DELAY_MS));
  return attempts <= task.limits.max_retries ? { strategy: 'retry', delay_ms } : undefined;
};

/** An external program that stays silent may have died with the assignment, so it is offered again. */
const resendAssignment: Remedy = ({ task, job, incident }) =>
  job?.role.runs === 'external' && incident.attempts <= task.limits.max_retries ? { strategy: 'retry' } : undefined;

const fallBack: Remedy = (situation) => {
  const { job } = situation;
  const model = job && !job.outage?.isWaiting ? nextModel(situation, job.role, 'fallback') : undefined;
  return model === undefined ? undefined : { strategy: 'retry', model };
};

export const escalate: Remedy = (situation) => {
  const model = strongerModel(situation);
  return model === undefined || (situation.job ?? situation.task.recovery).escalated
    ? undefined
    : { strategy: 'escalate', model };
};

const continueAsIs: Remedy = () => ({ strategy: 'retry' });
const tryAgain: Remedy = () => ({ strategy: 'retry' });
const askPerson: Remedy = () => ({ strategy: 'human' });
const stop: Remedy = () => ({ strategy: 'abort' });

/** The user's words reach the roles whatever the strategy is, so this adds none of its own. */
const passFeedbackOn: Remedy = () => ({ strategy: 'adjust_and_retry' });

/** Tells the role what to change. The others are for a loop that does not allow `adjust_and_retry`. */
const correctionsFor = (write: (evidence: string) => string): Remedy[] => [
  ({ incident }) => ({ strategy: 'adjust_and_retry', instruction: write(incident.evidence) }),
  tryAgain,
  escalate,
  askPerson,
];

/** These are taken even if `supervisor.strategies` leaves their strategy out. */
const ALWAYS_ALLOWED = [continueAsIs, passFeedbackOn, retryUnderCurrentDefinition, askToAdopt, stop];

export interface Rule {
  /** Remedies for a known failure. They come before the analyst, and do not count toward `max_reflections`. */
  known?: Remedy[];
  /** Present if the analyst may be asked: what is done without one, or when its advice is of no use. */
  otherwise?: Remedy[];
  /** It is no sign that the work is failing, so it does not count toward `max_reflections`. */
  routine?: true;
}

/** Each list has its cheapest remedy first. When none applies, `supervisor.on_exhausted` decides. */
export const RULES: Record<Trigger, Rule> = {
  model_error: { known: [backOff, fallBack, nextOutageRetry] },
  model_timeout: { known: [backOff, fallBack, nextOutageRetry] },
  model_unavailable: { known: [fallBack, nextOutageRetry] },
  no_credit: { known: [askPerson] },
  unknown_outcome: { known: [askPerson] },
  definition_mismatch: { known: [retryUnderCurrentDefinition, askToAdopt] },
  crashes: {},
  // The child has had recovery of its own, and a new one would repeat what this one did.
  child_failed: {},
  agent_fault: { otherwise: [] },
  model_refused: { known: [fallBack], otherwise: [] },
  context_overflow: { otherwise: [escalate] },
  role_error: { known: [backOff], otherwise: [] },
  tool_errors: { otherwise: correctionsFor(() => 'Your last calls all failed. Read the errors, and try another way.') },
  tool_timeout: { otherwise: correctionsFor(() => 'That call timed out. Ask for less at once, or try another way.') },
  invalid_answer: {
    otherwise: correctionsFor(
      (problem) => `Your answer could not be used: ${problem}. Answer in exactly the form asked for.`,
    ),
  },
  illegal_move: { otherwise: correctionsFor((problem) => `Your last dispatch was refused: ${problem}.`) },
  stuck: {
    otherwise: correctionsFor(
      (evidence) => `You are repeating yourself: ${evidence}. Do something different, or answer with what you have.`,
    ),
  },
  need_reflection: {
    otherwise: correctionsFor(
      () => 'No more help is at hand. Make the most reasonable assumption, say what it is, and go on.',
    ),
  },
  low_confidence: { otherwise: correctionsFor(() => 'Check what you are unsure of, then answer again.') },
  handoff_failed: {
    otherwise: correctionsFor((problem) => `Your handoff was refused: ${problem}. Mend it, or do the work yourself.`),
  },
  merge_conflict: {
    otherwise: correctionsFor(
      (evidence) => `Your last attempt was set aside: ${evidence}. Do the work again, on the files as they are now.`,
    ),
  },
  step_limit: { otherwise: [stop] },
  role_timeout: { known: [resendAssignment], otherwise: [stop] },
  no_convergence: { otherwise: [escalate] },
  checkpoint: { otherwise: [continueAsIs], routine: true },
  feedback: { otherwise: [passFeedbackOn], routine: true },
  task_end: { otherwise: [stop], routine: true },
  task_timeout: { known: [stop] },
  budget: { known: [stop] },
};

/** The first remedy that applies and that the loop allows. */
export function cheapestRemedy(situation: IncidentContext, remedies: Remedy[]): Decision | undefined {
  const { strategies } = situation.task.definition.supervisor;
  for (const remedy of remedies) {
    const decision = remedy(situation);
    if (decision && (ALWAYS_ALLOWED.includes(remedy) || strategies.includes(decision.strategy))) return decision;
  }
  return undefined;
}
