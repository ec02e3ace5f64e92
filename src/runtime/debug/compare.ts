/** Finds where two runs part: the first thing that one of them was told, did or saw, and the other not. */

import { conversationOf } from '../../actors/agent/roles.ts';
import type { Agent } from '../../actors/agent/state.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { isSameJson } from '../../protocol/json.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import { envelopesOf } from '../../protocol/record.ts';
import { SUPERVISOR } from '../../protocol/subjects.ts';
import type { Core } from '../core.ts';
import { type PromptsByHash, promptsOf } from '../journal/prompts.ts';
import { Cast } from './cast.ts';
import { differenceOf } from './difference.ts';
import { exportTask, type TaskExport } from './export.ts';

export interface Parting {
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
  parting: Parting | null;
}

/** One thing that happened, without its times, costs and ids. */
interface Beat {
  /** Parallel work is stored in any order, so beats are compared lane by lane: the flow's, and each assignment's. */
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
    case 'action':
      return {
        ...payload,
        raw: undefined,
        setup: undefined,
        prompts: undefined,
        usage: undefined,
        duration_ms: undefined,
      };
    case 'observation':
      return { tool: payload.tool, status: payload.status, data: payload.data, error_message: payload.error_message };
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

/** What a request has beside the turns, which are beats of their own. */
function frameOf(agent: Agent, message: Envelope, prompts: PromptsByHash | undefined): unknown {
  const { type, payload } = message;
  const setup = type === 'action' && (payload.setup ?? agent.setup);
  if (!setup) return undefined;
  const { system, brief, summary, answer } = conversationOf(agent, promptsOf(message, prompts));
  return { system, brief, summary, answer, tools: setup.tools, mode: setup.mode, ...setup.wire };
}

function beatsOf({ records: scenes, outcome, prompts }: TaskExport): Beat[] {
  const cast = new Cast();
  const beats: Beat[] = [];
  const seen = new Set<string>();
  let last: string | undefined;
  for (const scene of scenes) {
    const { agent } = cast.agent(scene.actor).context;
    cast.play(scene);
    for (const message of envelopesOf(scene).filter(({ id }) => !seen.has(id))) {
      const { id, type, from, to, assignment_id, depends_on } = message;
      seen.add(id);
      const lane = assignment_id ?? (type === 'result' ? depends_on[0] : undefined) ?? SUPERVISOR;
      const [frame, content] = [agent && frameOf(agent, message, prompts), contentOf(message)];
      const role = type === 'assignment' ? to : from;
      if (frame) beats.push({ lane, id, role, type: 'request', content: frame });
      if (content !== undefined) beats.push({ lane, id, role, type, content });
      if (type === 'outcome') last = id;
    }
  }
  const content = { status: outcome.status, output: outcome.output };
  return last ? [...beats, { lane: SUPERVISOR, id: last, role: SUPERVISOR, type: 'outcome', content }] : beats;
}

/** The first of `own` that has no equal in the same place of the same lane of `other`, and what stands there. */
function firstAlone(own: Beat[], other: Beat[]): { place: number; beat: Beat; rival: Beat | undefined } | undefined {
  const lanes = new Map<string, Beat[]>(other.map(({ lane }) => [lane, []]));
  for (const beat of other.toReversed()) lanes.get(beat.lane)?.push(beat);
  for (const [place, beat] of own.entries()) {
    const rival = lanes.get(beat.lane)?.pop();
    if (rival?.type !== beat.type || !isSameJson(rival.content, beat.content)) return { place, beat, rival };
  }
  return undefined;
}

export async function compareTasks(core: Core, idA: string, idB: string): Promise<Comparison> {
  const [a, b] = await Promise.all([exportTask(core, idA), exportTask(core, idB)]);
  const [beatsA, beatsB] = [beatsOf(a), beatsOf(b)];
  const [inA, inB] = [firstAlone(beatsA, beatsB), firstAlone(beatsB, beatsA)];
  const [left, right] = inB && (!inA || inB.place < inA.place) ? [inB.rival, inB.beat] : [inA?.beat, inA?.rival];
  const first = left ?? right;
  const shown = (beat: Beat | undefined) => beat && { [beat.type]: beat.content };
  const parting = first && {
    a: left?.id ?? null,
    b: right?.id ?? null,
    role: first.role,
    type: first.type,
    diff: differenceOf([idA, shown(left)], [idB, shown(right)]),
  };
  return { a: a.outcome, b: b.outcome, parting: parting ?? null };
}
