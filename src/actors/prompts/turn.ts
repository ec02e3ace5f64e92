/** One turn as messages. They are valid whatever the model wrote, and whichever model, API or mode wrote it. */

import type { RequestSetup } from '../../protocol/chat.ts';
import { extend } from '../../protocol/extend.ts';
import { isObject, parseJson } from '../../protocol/json.ts';
import type { AssistantPart, Message, ToolCallPart, ToolResultPart, UserPart } from '../../protocol/message.ts';
import type { Action, ToolResult } from '../../protocol/steps.ts';
import { asText, clip } from '../../protocol/text.ts';
import { ACTION_NAMES } from '../../protocol/tool-names.ts';
import type { Conversation, Turn } from './conversation.ts';
import { fence } from './fence.ts';
import { fill, promptGroup } from './group.ts';
import { namesOf } from './names.ts';
import { isOwnReply, replyParts } from './recorded-reply.ts';
import { wireOf } from './wire.ts';

const REJECTED_CHARS = 8_000;

export const TURN_PROMPTS = promptGroup('turn', {
  result: 'status: {status}\n{result}',
  unfinished: 'status: error\nThe call did not finish.',
  notAlone: 'status: error\nThis was ignored, since it came with other calls. Read their results, then call it alone.',
  received: 'Received.',
  rejected: 'Error: your reply was not accepted. {problem}',
  /** How much of a rejected reply is shown again. */
  rejectedChars: String(REJECTED_CHARS),
  empty: '(nothing)',
  images: 'Images that come with this result: {count}. They are data too.',
  imagesLeftOut: 'Error: images left out of this result, since this model cannot take images: {count}.',
});

export interface RenderOptions {
  prompts: Conversation['prompts'];
  texts: ReturnType<typeof TURN_PROMPTS.from>;
  setup: RequestSetup;
  clip: number | undefined;
  /** False where the provider has refused this turn's reasoning. */
  keepsReasoning: boolean;
  /** An id that the request does not hold yet: the provider's, if it is usable. */
  claimId(given: string | undefined): string;
}

type Step = Extract<Turn, { action: Action }>;
type ShownResult = Omit<ToolResultPart, 'type' | 'id'>;

/** A call as it is shown again, with the one result that it gets. */
interface Exchange {
  name: string;
  args: unknown;
  /** The call as the model wrote it, if it used function calling. */
  written: ToolCallPart | undefined;
  result: ShownResult;
}

const textResult = (text: string, failed: boolean): ShownResult => ({ text, images: [], failed });
const userText = (text: string): Message => ({ role: 'user', parts: [{ type: 'text', text }] });

function showResult(tool: string, result: ToolResult | undefined, options: RenderOptions): ShownResult {
  const { texts, clip: limit = Number.POSITIVE_INFINITY } = options;
  if (!result) return textResult(texts.unfinished, true);
  const { status, data, error_message, images = [] } = result;
  const values = status === 'success' ? [data] : [error_message, data].filter((value) => value != null);
  const fenced = fence(tool, clip(values.map(asText).join('\n'), limit), options.prompts);
  const shown = textResult(fill(texts.result, { status, result: fenced }).toWellFormed(), status === 'error');
  if (images.length === 0) return shown;
  const { no_images } = wireOf(options.setup);
  const note = fill(no_images ? texts.imagesLeftOut : texts.images, { count: images.length });
  return { ...shown, text: `${shown.text}\n${note}`, images: no_images ? [] : images };
}

/** What the model is told of a reply that called no tool. */
function acknowledge(action: Action, { texts }: RenderOptions): ShownResult {
  return action.action === 'invalid'
    ? textResult(fill(texts.rejected, { problem: action.problem }).toWellFormed(), true)
    : textResult(texts.received, false);
}

function exchangesOf({ action, results }: Step, parts: AssistantPart[], options: RenderOptions): Exchange[] {
  const calls = parts.filter((part) => part.type === 'tool_call');
  const notRun = (written: ToolCallPart, result: ShownResult): Exchange => ({
    name: written.name,
    args: parseJson(written.arguments),
    written,
    result,
  });
  if (action.action !== 'call_tool') return calls.map((written) => notRun(written, acknowledge(action, options)));
  const ran = action.calls.map(
    ({ tool, args }, index): Exchange => ({
      name: tool,
      args,
      written: undefined,
      result: showResult(tool, results[index], options),
    }),
  );
  const inOrder = calls.flatMap((written) => {
    if (ACTION_NAMES.includes(written.name)) return [notRun(written, textResult(options.texts.notAlone, true))];
    const next = ran.shift();
    return next ? [{ ...next, written }] : [];
  });
  return [...inOrder, ...ran];
}

/** The reply as text, for a turn that is shown without tool calls. */
function replyText(action: Action, { texts, setup }: RenderOptions): string {
  const { raw, thought } = action;
  const whole = raw?.tool_calls?.length || !raw ? JSON.stringify(envelopeOf(action)) : raw.content || thought;
  const text = (action.action === 'invalid' ? clip(whole, Number(texts.rejectedChars)) : whole).toWellFormed();
  return text === '' || (wireOf(setup).api && text.trim() === '') ? texts.empty : text;
}

function envelopeOf(turn: Action): unknown {
  const { thought, action } = turn;
  switch (turn.action) {
    case 'call_tool': {
      const all = turn.calls.map(({ tool, args }) => ({ thought, action, tool_name: tool, tool_parameters: args }));
      return all.length === 1 ? all[0] : all;
    }
    case 'final_answer':
      return { thought, action, answer: turn.answer };
    case 'need_reflection':
      return { thought: turn.reason, action };
    case 'handoff': {
      const { next_agent_id, handover_context } = turn;
      return { thought, action, tool_parameters: { next_agent_id, handover_context } };
    }
    case 'invalid':
      return { thought, tool_calls: turn.raw?.tool_calls?.map((call) => call.function) };
  }
}

/** Half a character fails the request, also when it is escaped inside arguments. */
const wellFormed = (_: string, value: unknown) => (typeof value === 'string' ? value.toWellFormed() : value);
const SURROGATE = /\\ud[89a-f]|\p{Surrogate}/iu;

/** Broken arguments would fail every later request, so a placeholder stands in for them. */
const encodeArguments = (args: unknown) => (isObject(args) ? JSON.stringify(args, wellFormed) : '{}');

function argumentsAsWritten({ arguments: text }: ToolCallPart): string {
  const args = parseJson(text);
  return isObject(args) && !SURROGATE.test(text) ? text : encodeArguments(args);
}

/** A reply part by part, as its model wrote it. No API takes reasoning with nothing after it. */
function asWritten(action: Action, calls: ToolCallPart[], { keepsReasoning }: RenderOptions): Message {
  const pending = [...calls];
  const parts = replyParts(action).flatMap((part): AssistantPart[] => {
    if (part.type === 'provider') return keepsReasoning ? [part] : [];
    if (part.type === 'text') return part.text.trim() ? [{ ...part, text: part.text.toWellFormed() }] : [];
    return pending.splice(0, 1).map((call) => ({ ...call, arguments: argumentsAsWritten(part) }));
  });
  const end = parts.findLastIndex(({ type }) => type !== 'provider') + 1;
  return { role: 'assistant', parts: parts.slice(0, end), prefix: action.reply?.prefix };
}

/** A reply in our own words. The provider's fields of a Chat Completions message belong to no part, so they stay. */
function asRewritten(action: Action, text: string, calls: ToolCallPart[], { setup }: RenderOptions): Message {
  const fields = isOwnReply(action, setup) && !action.reply ? replyParts(action) : [];
  const kept = fields.filter(({ type }) => type === 'provider');
  return { role: 'assistant', parts: [...kept, { type: 'text', text }, ...calls] };
}

function withCalls(action: Action, exchanges: Exchange[], options: RenderOptions): Message[] {
  const own = isOwnReply(action, options.setup);
  const names = namesOf(options.setup.tools);
  const identified = exchanges.map((each) => extend(each, { id: options.claimId(own ? each.written?.id : undefined) }));
  const calls = identified.map(
    ({ id, name, args, written }): ToolCallPart => ({
      type: 'tool_call',
      id,
      name: names.onWire(name),
      arguments: encodeArguments(args),
      extra: own ? written?.extra : undefined,
    }),
  );
  const writtenCount = action.raw?.tool_calls?.length ?? 0;
  const isIntact = own && action.reply && calls.length === writtenCount;
  const text = (writtenCount > 0 ? (action.raw?.content ?? '') : action.thought).toWellFormed();
  return [
    isIntact ? asWritten(action, calls, options) : asRewritten(action, text, calls, options),
    { role: 'user', parts: identified.map(({ id, result }) => ({ type: 'tool_result', id, ...result })) },
  ];
}

function withoutCalls({ action, results }: Step, options: RenderOptions): Message[] {
  const text = replyText(action, options);
  const isIntact = action.reply && isOwnReply(action, options.setup) && text === action.raw?.content;
  const reply = isIntact ? asWritten(action, [], options) : asRewritten(action, text, [], options);
  if (action.action === 'call_tool') {
    const shown = action.calls.map(({ tool }, index) => showResult(tool, results[index], options));
    const images = shown.flatMap((result) => result.images).map((image): UserPart => ({ type: 'image', image }));
    const all = shown.map((result) => result.text).join('\n\n');
    return [reply, { role: 'user', parts: [{ type: 'text', text: all }, ...images] }];
  }
  // Outside Chat Completions, a request that ends with the model's own message asks it to go on with that message.
  const needsResponse = action.action === 'invalid' || wireOf(options.setup).api;
  return needsResponse ? [reply, userText(acknowledge(action, options).text)] : [reply];
}

export function messagesOf(turn: Turn, options: RenderOptions): Message[] {
  if ('instruction' in turn) return [userText(turn.instruction.toWellFormed())];
  const exchanges = options.setup.mode === 'tools' ? exchangesOf(turn, replyParts(turn.action), options) : [];
  return exchanges.length > 0 ? withCalls(turn.action, exchanges, options) : withoutCalls(turn, options);
}
