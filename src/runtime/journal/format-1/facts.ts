/**
 * Records of the first release hold no facts. This works them out from the messages that each decision led to, and where
 * it led to none, from that release's thresholds. Never tune anything here: it is what those tasks decided.
 */
import type { Subject } from '../../../actors/base/recorder.ts';
import type { Novelty } from '../../../actors/stuck/steps.ts';
import type { Envelope } from '../../../protocol/envelope.ts';
import type { Fact, FactName } from '../../../protocol/facts.ts';
import { isSameJson } from '../../../protocol/json.ts';
import { Decision, type Trigger } from '../../../protocol/work.ts';

export const FORMAT_1_NOVELTY: Novelty = {
  window: 24,
  opening: 200,
  saysFailed: /\b(?:Error|Failure): \w|^Invalid\b/,
  saysEmpty: /^(?:\[\]|\{\})?$|\b(?:no (?:more )?(?:results|matches)|not (?:found|find)|nothing found)\b/i,
  maxWords: 24,
  minOverlap: 0.5,
  sameFailures: 2,
};

const IDLE_GAP_MS = 1000;
const BACKED_OFF: Trigger[] = ['model_error', 'model_timeout', 'role_error'];
const ROUTINE: Trigger[] = ['checkpoint', 'feedback', 'task_end'];
const NEVER_ANALYSED: Trigger[] = [
  'model_error',
  'model_timeout',
  'model_unavailable',
  'no_credit',
  'unknown_outcome',
  'definition_mismatch',
  'crashes',
  'task_timeout',
  'budget',
];

/** `rest` is the part of the record's output that comes after the decision. */
type Reader<Name extends FactName> = (
  rest: Envelope[],
  subject: Subject,
  compute: () => Fact<Name> | undefined,
) => Fact<Name> | undefined;

function troubleIn([next]: Envelope[], ...triggers: Trigger[]) {
  return next?.type === 'trouble' && triggers.includes(next.payload.trigger) ? next.payload : undefined;
}

/** A back-off, a fallback and a second offer to an external role came before the analyst, and did not count. */
function wasKnownRemedy(trigger: Trigger, decision: Decision | undefined): boolean {
  if (decision?.strategy !== 'retry') return false;
  return trigger === 'role_timeout' || decision.delay_ms !== undefined || decision.model !== undefined;
}

function hadRunOutOfReflections({ incident, reflections = 0, limits }: Subject): boolean {
  return !!incident && !!limits && !NEVER_ANALYSED.includes(incident.trigger) && reflections >= limits.max_reflections;
}

function convergenceEvidenceIn({ type, payload }: Envelope): string | undefined {
  if (type === 'question')
    return /^Paused before the supervisor reflects on no_convergence: (.*)/s.exec(payload.text)?.[1];
  if (type === 'reflection') return payload.trigger === 'no_convergence' ? payload.evidence : undefined;
  const incident = type === 'assignment' ? payload.context.incident : undefined;
  return incident?.trigger === 'no_convergence' ? incident.evidence : undefined;
}

export const FORMAT_1_FACTS: { [Name in FactName]?: Reader<Name> } = {
  alarm(rest) {
    const trouble = troubleIn(rest, 'tool_errors', 'tool_timeout', 'stuck');
    return trouble && { trigger: trouble.trigger, evidence: trouble.evidence };
  },
  low_confidence: (rest) => troubleIn(rest, 'low_confidence') && true,
  crashes(rest) {
    const memoryGaveUp = rest[0]?.type === 'result' && rest[0].payload.error !== undefined;
    return memoryGaveUp || troubleIn(rest, 'crashes') ? true : undefined;
  },
  // The agent has counted by `FORMAT_1_NOVELTY`.
  forgotten: (_rest, { uselessTurns }) => uselessTurns || undefined,

  remedy([next], subject) {
    if (!subject.incident) return undefined;
    const { trigger, assignment_id } = subject.incident;
    const isItsOwn =
      next?.type === 'reflection' && next.payload.trigger === trigger && next.assignment_id === assignment_id;
    const decision = isItsOwn ? Decision.parse(next.payload) : undefined;
    const isFree = [...ROUTINE, ...NEVER_ANALYSED].includes(trigger) || wasKnownRemedy(trigger, decision);
    return { decision, ...(!isFree && !hadRunOutOfReflections(subject) && { counts: true }) };
  },
  advice: ([next]) => (next?.type === 'reflection' ? Decision.parse(next.payload) : 'it was refused'),
  exhausted(_rest, subject) {
    const { incident, limits } = subject;
    if (hadRunOutOfReflections(subject)) return 'max_reflections';
    const isRetried = incident && limits && BACKED_OFF.includes(incident.trigger);
    return isRetried && incident.attempts > limits.max_retries ? 'max_retries' : undefined;
  },
  // An answer's schema and size limit are those on record.
  invalid_answer: (_rest, _subject, compute) => compute(),
  no_convergence: (rest) => rest.map(convergenceEvidenceIn).find(Boolean),
  best_round([next], { rounds = [] }) {
    if (next?.type !== 'outcome') return undefined;
    return rounds.findLast(({ output, tree }) => tree === next.payload.tree && isSameJson(output, next.payload.output))
      ?.round;
  },
  idle: (_rest, { gapMs = 0 }) => gapMs > IDLE_GAP_MS || undefined,
};
