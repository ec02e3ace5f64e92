/** Waiting out endpoints that are down or throttling, once the retries and the fallback are used up. */
import { outageLimit } from '../../../protocol/definition.ts';
import type { Decision } from '../../../protocol/work.ts';
import type { Arrival } from '../../base/actor.ts';
import { hash } from '../../stuck/fingerprint.ts';
import type { Job, Outage } from '../job.ts';
import type { Task } from '../task.ts';
import type { IncidentContext } from './incident.ts';

const FIRST_WAIT_MS = 1000;
const LONGEST_WAIT_MS = 30_000;

/** The job's outage after this report. An answer ends it, and a model that cannot be had at all is not waited for. */
export function outageAfterFailure(task: Task, { outage, model }: Job, report: Arrival): Outage | undefined {
  if (report.type !== 'trouble') return undefined;
  const { trigger, evidence, steps, retry_after_ms = 0, never_answered } = report.payload;
  const before = steps ? undefined : outage;
  const others = before?.down.filter((down) => down.model !== model) ?? [];
  if (trigger === 'budget') return before;
  if (trigger === 'model_unavailable' || never_answered)
    return before && others.length > 0 ? { ...before, down: others } : undefined;
  if ((trigger !== 'model_error' && trigger !== 'model_timeout') || model === undefined) return undefined;
  return {
    since: before?.since ?? task.at,
    failures: (before?.failures ?? 0) + 1,
    isWaiting: before?.isWaiting ?? false,
    down: [...others, { model, notBefore: task.at + retry_after_ms }],
    evidence,
  };
}

export const outageDeadline = (task: Task, { since }: Outage): number => since + outageLimit(task.limits);

/** From half to all of the wait, so that tasks which failed together do not come back together. */
function jittered(task: Task, ms: number): number {
  const share = (hash(`${task.counts.messages} ${task.trace_id} ${task.id}`) % 1000) / 1000;
  return Math.round(ms * (0.5 + share / 2));
}

/** The next try, on whichever model may be called first. Undefined once `max_outage` would be passed. */
export function nextOutageRetry({ task, job }: IncidentContext): Decision | undefined {
  const outage = job?.outage;
  if (!outage) return undefined;
  const end = outageDeadline(task, outage);
  const wait = jittered(task, Math.min(FIRST_WAIT_MS * 2 ** (outage.failures - 1), LONGEST_WAIT_MS));
  const soonest = Math.min(task.at + wait, end);
  const [next] = outage.down
    .map(({ model, notBefore }) => ({ model, at: Math.max(soonest, notBefore) }))
    .sort((a, b) => a.at - b.at);
  if (!next || task.at >= end || next.at > end) return undefined;
  const delay_ms = next.at - task.at;
  return { strategy: 'retry', delay_ms, outage: true, ...(next.model !== job.model && { model: next.model }) };
}
