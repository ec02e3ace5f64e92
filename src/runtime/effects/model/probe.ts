/** Finds out which mode works with a model, by giving it one small tool call to make in each. */
import { plainConversation } from '../../../actors/prompts/conversation.ts';
import type { ToolSpec } from '../../../protocol/chat.ts';
import { isObject } from '../../../protocol/json.ts';
import type { Loop, ModelConfig } from '../../config/loop.ts';
import { openModelClient } from './open.ts';

type Mode = ModelConfig['mode'];

export interface Probe {
  /** What went wrong in each mode, or null where it works. */
  problems: Record<Mode, string | null>;
  /** Whether the mode that the loop sets works. */
  ok: boolean;
  /** The finding and what to do about it, for a person. */
  text: string;
}

const PROBE_TOOL: ToolSpec = {
  name: 'look_up',
  description: 'Look up a word in the dictionary.',
  parameters: { type: 'object', properties: { word: { type: 'string' } }, required: ['word'] },
};

const PROBE_CONVERSATION = plainConversation(
  'You use the tools that you are given.',
  'Call the tool look_up with the word "loop".',
);

const TIMEOUT_MS = 60_000;

async function probeMode(mode: Mode, loop: Loop, alias: string): Promise<string | null> {
  const config = loop.models.get(alias);
  const models = new Map(config ? [[alias, { ...config, mode, timeoutMs: config.timeoutMs ?? TIMEOUT_MS }]] : []);
  const client = openModelClient({ ...loop, models }, { log: { debug() {}, warn() {} } });
  const { signal } = new AbortController();
  const prompt = {
    model: alias,
    conversation: PROBE_CONVERSATION,
    tools: [PROBE_TOOL],
    window: undefined,
    signal,
    onText() {},
  };
  const thought = await client.think(prompt);
  await client.close();
  if (thought.type === 'failure') return thought.payload.reason;
  const action = thought.type === 'action' ? thought.payload : undefined;
  if (action?.action === 'invalid') return `Its reply was not accepted. ${action.problem}`;
  const [call] = action?.action === 'call_tool' ? action.calls : [];
  const called = call?.tool === PROBE_TOOL.name && isObject(call.args) && typeof call.args.word === 'string';
  return called ? null : 'It replied, but did not make the tool call that it was asked for.';
}

/** Makes two real model calls. */
export async function probe(loop: Loop, alias: string): Promise<Probe> {
  const problems = { tools: await probeMode('tools', loop, alias), json: await probeMode('json', loop, alias) };
  const mode = loop.models.get(alias)?.mode ?? 'tools';
  const other = mode === 'tools' ? 'json' : 'tools';
  if (problems[mode] === null) {
    const also = problems[other] === null ? `, and so does ${other} mode` : `; ${other} mode does not`;
    return { problems, ok: true, text: `Model "${alias}": ${mode} mode works${also}.` };
  }
  const text =
    problems[other] === null
      ? `Model "${alias}": only ${other} mode works, so set models.${alias}.mode: ${other}. In ${mode} mode: ${problems[mode]}`
      : `Model "${alias}": neither mode works. ${problems[mode]}`;
  return { problems, ok: false, text };
}
