/** Finds the first request, action or result in which two tasks differ. */

import { conversationOf } from '../../actors/agent/opening.ts';
import type { Agent } from '../../actors/agent/state.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { isSameJson } from '../../protocol/json.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import { envelopesOf } from '../../protocol/record.ts';
import { resultIn } from '../../protocol/steps.ts';
import { SUPERVISOR } from '../../protocol/subjects.ts';
import { groupBy } from '../common/lists.ts';
import type { Core } from '../core/core.ts';
import { type PromptsByHash, promptsOf } from '../journal/prompts.ts';
import { yamlDiff } from './difference.ts';
import { exportTask, type TaskExport } from './export.ts';
import { OfflineTask } from './offline-task.ts';

interface FirstDifference {
  /** The message in each run. Null if that run has nothing in its place. */
  a: string | null;
  b: string | null;
  role: string;
  /** A message's type, or `request` for what a model was asked. */
  type: string;
  diff: string;
}

export interface Comparison {
  a: Outcome;
  b: Outcome;
  /** Null if they did the same. */
  parting: FirstDifference | null;
}

/** One thing that happened, without its times, costs and ids. */
interface Event {
  /** Parallel work is stored in any order, so events are compared lane by lane: the flow's, and each assignment's. */
  lane: string;
  id: string;
  role: string;
  type: string;
  content: unknown;
}

function contentOf({ type, payload }: Envelope): unknown {
  switch (type) {
    case 'start':
      return { goal: payload.goal, input: payload.input, files: payload.workspace?.tree };
    case 'assignment':
      return { role: payload.role.name, goal: payload.goal, context: payload.context };
    case 'action': {
      const { raw, setup, prompts, usage, duration_ms, ...decided } = payload;
      return decided;
    }
    case 'observation':
      return { tool: payload.tool, ...resultIn(payload) };
    case 'check':
      return { name: payload.name, pass: payload.pass };
    case 'failure':
      return { kind: payload.kind };
    case 'result':
      return { output: payload.output, error: payload.error };
    case 'reflection':
      return { trigger: payload.trigger, strategy: payload.strategy, instruction: payload.instruction };
    case 'transition':
    case 'feedback':
      return { ...payload, reason: undefined, by: undefined };
    case 'cancel':
      return {};
    default:
      return undefined;
  }
}

/** What a request has beside the turns, which are events of their own. */
function requestWithoutTurns(agent: Agent, message: Envelope, prompts: PromptsByHash | undefined): unknown {
  const { type, payload } = message;
  const setup = type === 'action' && (payload.setup ?? agent.setup);
  if (!setup) return undefined;
  const { system, brief, images, summary, answer } = conversationOf(agent, promptsOf(message, prompts));
  return { system, brief, images, summary, answer, tools: setup.tools, mode: setup.mode, ...setup.wire };
}

function eventsOf({ records: entries, outcome, prompts }: TaskExport): Event[] {
  const offline = new OfflineTask();
  const events: Event[] = [];
  const seen = new Set<string>();
  let last: string | undefined;
  for (const entry of entries) {
    const { agent } = offline.agent(entry.actor).context;
    offline.play(entry);
    for (const message of envelopesOf(entry).filter(({ id }) => !seen.has(id))) {
      const { id, type, from, to, assignment_id, depends_on } = message;
      seen.add(id);
      const lane = assignment_id ?? (type === 'result' ? depends_on[0] : undefined) ?? SUPERVISOR;
      const [frame, content] = [agent && requestWithoutTurns(agent, message, prompts), contentOf(message)];
      const role = type === 'assignment' ? to : from;
      if (frame) events.push({ lane, id, role, type: 'request', content: frame });
      if (content !== undefined) events.push({ lane, id, role, type, content });
      if (type === 'outcome') last = id;
    }
  }
  const content = { status: outcome.status, output: outcome.output };
  return last ? [...events, { lane: SUPERVISOR, id: last, role: SUPERVISOR, type: 'outcome', content }] : events;
}

/** The first of `own` that has no equal in the same place of the same lane of `other`, and what stands there. */
function firstUnmatched(
  own: Event[],
  other: Event[],
): { place: number; event: Event; counterpart: Event | undefined } | undefined {
  const lanes = groupBy(other.toReversed(), ({ lane }) => lane);
  for (const [place, event] of own.entries()) {
    const counterpart = lanes.get(event.lane)?.pop();
    if (counterpart?.type !== event.type || !isSameJson(counterpart.content, event.content))
      return { place, event, counterpart };
  }
  return undefined;
}

export async function compareTasks(core: Core, idA: string, idB: string): Promise<Comparison> {
  const [a, b] = await Promise.all([exportTask(core, idA), exportTask(core, idB)]);
  const [eventsA, eventsB] = [eventsOf(a), eventsOf(b)];
  const [inA, inB] = [firstUnmatched(eventsA, eventsB), firstUnmatched(eventsB, eventsA)];
  const [left, right] =
    inB && (!inA || inB.place < inA.place) ? [inB.counterpart, inB.event] : [inA?.event, inA?.counterpart];
  const first = left ?? right;
  const shown = (event: Event | undefined) => event && { [event.type]: event.content };
  const parting = first && {
    a: left?.id ?? null,
    b: right?.id ?? null,
    role: first.role,
    type: first.type,
    diff: yamlDiff([idA, shown(left)], [idB, shown(right)]),
  };
  return { a: a.outcome, b: b.outcome, parting: parting ?? null };
}
