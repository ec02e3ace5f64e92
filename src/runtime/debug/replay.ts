/**
 * Plays a task's recorded inputs to two sets of actors, one under the recorded definition and one under a loop file's,
 * and stops at the first difference.
 * No model is called and no effect is performed: their results are among the inputs.
 */

import { effectOf } from '../../actors/agent/actor.ts';
import { conversationOf } from '../../actors/agent/opening.ts';
import { type Agent, nextCheck } from '../../actors/agent/state.ts';
import type { DocumentTexts } from '../../protocol/attachment.ts';
import type { RequestSetup } from '../../protocol/chat.ts';
import type { Limits } from '../../protocol/definition.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { RefusedError } from '../../protocol/errors.ts';
import { isSameJson } from '../../protocol/json.ts';
import type { Prompts } from '../../protocol/prompts.ts';
import { SUPERVISOR } from '../../protocol/subjects.ts';
import { redactor } from '../common/secrets.ts';
import { checkLoop, type Loop } from '../config/loop.ts';
import { needsCompaction } from '../effects/model/compact.ts';
import { measuredInput, requestOf } from '../effects/model/request.ts';
import { maxRequestTokens } from '../effects/model/window.ts';
import { compactionRuleOf } from '../journal/format-1/compaction.ts';
import { promptsOf } from '../journal/prompts.ts';
import { Diverged } from '../journal/restore.ts';
import { yamlDiff } from './difference.ts';
import { readExport, type TaskExport } from './export.ts';
import { OfflineTask, type TaskEntry } from './offline-task.ts';
import { LoopFileDecisions, RecordedDecisions } from './replay-recorders.ts';
import { RequestBuilder } from './requests.ts';

/** An export's path or URL, or the export itself. */
export interface ReplaySource {
  from: string | URL | TaskExport;
}

export interface Divergence {
  /** The recorded message at which it shows. `show --at` and `fork --at` take it. */
  at: string;
  kind: 'request' | 'decision';
  role: string;
  step: number | null;
  /** One sentence that names it. */
  summary: string;
  /** From the record to what the loop would do now. */
  diff: string;
}

export interface Replay {
  task_id: string;
  ok: boolean;
  /** How many records, and how many model requests among them, were found unchanged. */
  records: number;
  requests: number;
  divergence: Divergence | null;
}

interface Mismatch {
  kind: Divergence['kind'];
  what: string;
  recorded: unknown;
  now: unknown;
  at?: string;
}

/** What a step's request holds that its records name only by hash. */
interface StoredTexts {
  prompts: Prompts | undefined;
  documents: DocumentTexts;
}

const ifDifferent = (mismatch: Mismatch) => (isSameJson(mismatch.recorded, mismatch.now) ? undefined : mismatch);

/** A message without the terms that it merely passes on. Those count where they change a request or a decision. */
function decisionIn({ type, to, payload }: Envelope): unknown {
  if (type === 'amend' || type === 'reopen') return { type, to };
  if (type === 'resume') return { type, to, ...payload, budget: undefined, amend: undefined };
  if (type === 'outcome') return { type, ...payload, definition: undefined };
  if (type !== 'assignment') return { type, to, ...payload };
  const { role, goal, input, context, tree } = payload;
  const { name, kind, runs } = role;
  return { type, to, role: runs === 'external' ? role : { name, kind, runs }, goal, input, context, tree };
}

function nextEffectOf(offline: OfflineTask, actor: string): string | undefined {
  const state = offline.agent(actor);
  const effect = effectOf(state);
  return effect === 'checking' && state.context.agent ? `checking: ${nextCheck(state.context.agent)}` : effect;
}

function limitsIn({ type, payload }: Envelope): Limits | undefined {
  if (type === 'limits') return payload;
  return type === 'start' || type === 'fork' ? payload.definition.limits : undefined;
}

/**
 * Puts the loop's definition into the inputs. A fork's past ran under other files, and stays as it is. So do limits
 * that were raised on the way, if the loop has any of them; if it does not, it changes the last.
 */
function withLoopDefinition(entries: TaskEntry[], loop: Loop): { from: number; inputs: Envelope[] } {
  const { definition } = loop;
  const from = entries.findLastIndex(({ input }) => input.type === 'start' || input.type === 'fork');

  const isKnown = entries.slice(from).some(({ input }) => isSameJson(limitsIn(input), definition.limits));
  const changed = isKnown ? -1 : entries.findLastIndex(({ input }) => limitsIn(input));
  const inputs = entries.map(({ input }, index): Envelope => {
    if (input.type === 'limits' && index === changed) return { ...input, payload: definition.limits };
    if (index !== from || (input.type !== 'start' && input.type !== 'fork')) return input;
    const pinned = { ...definition, limits: index === changed ? definition.limits : input.payload.definition.limits };
    return input.type === 'start'
      ? { ...input, payload: { ...input.payload, definition: pinned } }
      : { ...input, payload: { ...input.payload, definition: pinned } };
  });
  return { from, inputs };
}

/** The turns are the same on both sides, so whole requests are built only if something else differs. */
function compareRequests(then: [Agent, RequestSetup], now: [Agent, RequestSetup]): Mismatch | undefined {
  const frame = ([agent, setup]: typeof then) => ({ ...conversationOf(agent), turns: undefined, setup });
  const whole = ([agent, setup]: typeof then) => requestOf(conversationOf(agent), setup);
  if (isSameJson(frame(then), frame(now))) return undefined;
  return ifDifferent({ kind: 'request', what: 'the model request', recorded: whole(then), now: whole(now) });
}

function compareWindow(
  loop: Loop,
  agent: Agent,
  recorded: RequestSetup,
  setup: RequestSetup,
  compacted: boolean,
  { prompts, documents }: StoredTexts,
): Mismatch | undefined {
  const config = loop.models.get(setup.model);
  if (!config || (config.contextTokens === undefined && !compacted)) return undefined;
  if (setup.context_tokens === recorded.context_tokens) return undefined;
  const conversation = conversationOf(agent, prompts, documents);
  const compacts = compactionRuleOf(recorded, needsCompaction)(
    conversation,
    measuredInput(conversation, setup).size,
    maxRequestTokens(config, agent.window),
  );
  const what = 'the compaction of working memory';
  return ifDifferent({ kind: 'decision', what, recorded: { compacts: compacted }, now: { compacts } });
}

/** The input is the result of an effect. Would the loop have asked for the same one? */
async function compareEffect(
  loop: Loop,
  requests: RequestBuilder,
  then: Agent,
  now: Agent,
  { type, payload }: Envelope,
  texts: StoredTexts,
) {
  if (type === 'check') {
    const run = loop.roles.get(now.role.name)?.checks.find(({ name }) => name === payload.name)?.run;
    const what = `the check "${payload.name}"`;
    return ifDifferent({ kind: 'request', what, recorded: payload.run, now: redactor(loop.secrets).value(run) });
  }
  if (type === 'summary' && then.setup?.model === then.role.model && then.setup)
    return compareWindow(loop, now, then.setup, await requests.setup(now.role, then.setup), true, texts);
  if (type === 'activity' && payload.kind === 'started') {
    const given = (agent: Agent) => ({
      prompt: agent.role.prompt,
      model: agent.role.model,
      brief: conversationOf(agent).brief,
    });
    return ifDifferent({ kind: 'request', what: "the agent's brief", recorded: given(then), now: given(now) });
  }
  if (type !== 'action' && type !== 'failure') return undefined;
  if (then.role.runs === 'command') {
    const given = (agent: Agent) => ({ prompt: agent.role.prompt, brief: conversationOf(agent).brief });
    return ifDifferent({ kind: 'request', what: "the command's brief", recorded: given(then), now: given(now) });
  }
  const recorded = payload.setup ?? then.setup;
  if (!recorded || payload.usage === undefined) return undefined;
  const setup = await requests.setup(now.role, recorded);
  const calls = type === 'action' && payload.action === 'call_tool' ? payload.calls : [];
  const validated = await Promise.all(calls.map((call) => requests.validate(now.role, call)));
  return (
    compareRequests([then, recorded], [now, setup]) ??
    compareWindow(loop, now, recorded, setup, false, texts) ??
    ifDifferent({ kind: 'decision', what: 'the handling of the calls', recorded: calls, now: validated })
  );
}

function compareDecisions(recorded: Envelope[], now: Envelope[]): Mismatch | undefined {
  const [then, made] = [recorded.map(decisionIn), now.map(decisionIn)];
  const first = recorded.find((_, index) => !isSameJson(then[index], made[index]));
  return ifDifferent({ kind: 'decision', what: 'the decision', recorded: then, now: made, at: first?.id });
}

function restoreOrMismatch(offline: OfflineTask, entry: TaskEntry, recorder: RecordedDecisions): Mismatch | undefined {
  try {
    offline.play(entry, recorder);
    return undefined;
  } catch (error) {
    if (!(error instanceof Diverged)) throw error;
    const [recorded, now] = [error.recorded, error.now].map((message) => message && decisionIn(message));
    return { kind: 'decision', what: 'the decision', recorded, now, at: error.at };
  }
}

function divergenceOf(
  { kind, what, recorded, now, at: exactly }: Mismatch,
  input: Envelope,
  agent?: Agent,
): Divergence {
  const [at, role, step] = [exactly ?? input.id, agent?.role.name ?? SUPERVISOR, (agent && input.step) || null];
  const summary = `At ${at}, ${what} of ${role}${step === null ? '' : ` in step ${step}`} would differ.`;
  return { at, kind, role, step, summary, diff: yamlDiff(['recorded', recorded], ['now', now]) };
}

export async function replay(loop: Loop, source: ReplaySource): Promise<Replay> {
  const { outcome, records, prompts, documents: attached = {} } = readExport(source?.from);
  const documents = new Map(Object.entries(attached));
  const { task_id } = outcome;
  checkLoop(loop);
  const { from, inputs } = withLoopDefinition(records, loop);
  if (from < 0) throw new RefusedError(`Task "${task_id}" has not started, so there is nothing to replay.`);
  const [then, now, requests] = [new OfflineTask(), new OfflineTask(), new RequestBuilder(loop)];
  /** By id: the messages that the actors send under the loop file, which replace the recorded ones as inputs. */
  const sentMessages = new Map<string, Envelope>();
  /** The built-in text that each assignment was last shown. */
  const shown = new Map<string, Prompts>();
  const checked = { records: 0, requests: 0 };
  const result = (divergence: Divergence | null) => ({ task_id, ok: !divergence, ...checked, divergence });

  for (const [index, entry] of records.entries()) {
    const { actor, input, hold } = entry;
    const [before, current] = [then.agent(actor).context.agent, now.agent(actor).context.agent];
    const isChecked = index >= from && !hold;
    if (input.type === 'action' || input.type === 'failure') shown.set(actor, promptsOf(input, prompts));
    const effect =
      isChecked &&
      before &&
      current &&
      (await compareEffect(loop, requests, before, current, input, { prompts: shown.get(actor), documents }));
    const recordedDecisions = new RecordedDecisions(entry);
    const restoreMismatch = restoreOrMismatch(then, entry, recordedDecisions);
    if (restoreMismatch) return result(divergenceOf(restoreMismatch, input, before));
    if (hold) continue;
    const mail = sentMessages.get(input.id);
    const given = mail?.type === input.type ? { ...mail, pins: input.pins } : (inputs[index] ?? input);
    const { output } = now.decide({ ...entry, input: given }, new LoopFileDecisions(recordedDecisions));
    for (const message of output) sentMessages.set(message.id, message);
    if (!isChecked) continue;
    const mismatch =
      effect ||
      compareDecisions(entry.output, output) ||
      ifDifferent({
        kind: 'decision',
        what: 'the next move',
        recorded: nextEffectOf(then, actor),
        now: nextEffectOf(now, actor),
      });
    if (mismatch) return result(divergenceOf(mismatch, input, then.agent(actor).context.agent));
    checked.records += 1;
    if (input.type === 'action' && input.payload.raw) checked.requests += 1;
  }
  return result(null);
}
