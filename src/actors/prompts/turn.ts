/** One turn as messages. They are valid whatever the model wrote, and whichever model or mode wrote it. */

import type { AssistantMessage, ChatMessage, RequestSetup } from '../../protocol/chat.ts';
import { isObject, parseJson } from '../../protocol/json.ts';
import type { Action, ToolResult } from '../../protocol/steps.ts';
import { asText, clip } from '../../protocol/text.ts';
import { ACTION_NAMES } from '../../protocol/tool-names.ts';
import type { Conversation, Turn } from './conversation.ts';
import { fence } from './fence.ts';
import { fill, promptGroup } from './group.ts';
import { namesOf } from './names.ts';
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
});

export interface Style {
  prompts: Conversation['prompts'];
  texts: ReturnType<typeof TURN_PROMPTS.from>;
  setup: RequestSetup;
  clip: number | undefined;
  /** An id that the request does not hold yet: the provider's, if it is usable. */
  claimId(given: string | null | undefined): string;
}

type Step = Extract<Turn, { action: Action }>;
type RawCall = NonNullable<AssistantMessage['tool_calls']>[number];

/** A call as it is shown again, with the one reply that it gets. */
interface Exchange {
  name: string;
  args: unknown;
  raw: RawCall | undefined;
  reply: string;
}

/** Fields that are rebuilt, or that endpoints give but do not take. The rest go back to the model that wrote them. */
const NOT_ECHOED = new Set(
  'role content tool_calls function_call name refusal annotations audio id index type function'.split(' '),
);
const UNSIGNED = { extra_content: { google: { thought_signature: 'skip_thought_signature_validator' } } };

function echoed(source: Record<string, unknown> | undefined): Record<string, unknown> {
  const fields = Object.entries(source ?? {}).filter(([key, value]) => value !== null && !NOT_ECHOED.has(key));
  return Object.fromEntries(
    fields.map(([key, value]) => [key, typeof value === 'string' ? value.toWellFormed() : value]),
  );
}

function resultText(tool: string, result: ToolResult | undefined, style: Style): string {
  const { texts, clip: limit = Number.POSITIVE_INFINITY } = style;
  if (!result) return texts.unfinished;
  const { status, data, error_message } = result;
  const parts = status === 'success' ? [data] : [error_message, data].filter((part) => part != null);
  return fill(texts.result, {
    status,
    result: fence(tool, clip(parts.map(asText).join('\n'), limit), style.prompts),
  }).toWellFormed();
}

function verdictOn(action: Action, { texts }: Style): string {
  return action.action === 'invalid'
    ? fill(texts.rejected, { problem: action.problem }).toWellFormed()
    : texts.received;
}

function exchangesOf({ action, results }: Step, style: Style): Exchange[] {
  const written = action.raw?.tool_calls ?? [];
  const asWritten = (raw: RawCall, reply: string): Exchange => {
    const { name, arguments: given } = raw.function;
    return { name, args: typeof given === 'string' ? parseJson(given) : given, raw, reply };
  };
  if (action.action !== 'call_tool') return written.map((raw) => asWritten(raw, verdictOn(action, style)));
  const ran = action.calls.map(
    ({ tool, args }, index): Exchange => ({
      name: tool,
      args,
      raw: undefined,
      reply: resultText(tool, results[index], style),
    }),
  );
  const inOrder = written.flatMap((raw) => {
    if (ACTION_NAMES.includes(raw.function.name)) return [asWritten(raw, style.texts.notAlone)];
    const next = ran.shift();
    return next ? [{ ...next, raw }] : [];
  });
  return [...inOrder, ...ran];
}

/** The reply in words, for a turn that is shown without tool calls. */
function saidIn(action: Action, { texts }: Style): string {
  const { raw, thought } = action;
  const text = raw?.tool_calls?.length || !raw ? JSON.stringify(envelopeOf(action)) : raw.content || thought;
  return (action.action === 'invalid' ? clip(text, Number(texts.rejectedChars)) : text).toWellFormed() || texts.empty;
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

function asCalls(action: Action, exchanges: Exchange[], { setup, claimId }: Style): ChatMessage[] {
  const own = action.model === setup.model;
  const { signs_calls, needs_reasoning } = wireOf(setup);
  const names = namesOf(setup.tools);
  const calls = exchanges.map((exchange) => ({ ...exchange, id: claimId(own ? exchange.raw?.id : undefined) }));
  const content = action.raw?.tool_calls?.length ? (action.raw.content ?? '') : action.thought;
  return [
    {
      role: 'assistant',
      content: content.toWellFormed(),
      ...(needs_reasoning && { reasoning_content: '' }),
      ...(own && echoed(action.raw)),
      tool_calls: calls.map(({ id, name, args, raw }, index) => ({
        id,
        type: 'function',
        // Broken arguments would fail every later request, so a placeholder stands in for them.
        function: { name: names.onWire(name), arguments: isObject(args) ? JSON.stringify(args, wellFormed) : '{}' },
        ...(signs_calls && index === 0 && UNSIGNED),
        ...(own && echoed(raw)),
      })),
    },
    ...calls.map(({ id, reply }): ChatMessage => ({ role: 'tool', tool_call_id: id, content: reply })),
  ];
}

function asWords({ action, results }: Step, style: Style): ChatMessage[] {
  const said: ChatMessage = {
    role: 'assistant',
    content: saidIn(action, style),
    ...(action.model === style.setup.model && echoed(action.raw)),
  };
  if (action.action === 'invalid') return [said, { role: 'user', content: verdictOn(action, style) }];
  if (action.action !== 'call_tool') return [said];
  const replies = action.calls.map(({ tool }, index) => resultText(tool, results[index], style));
  return [said, { role: 'user', content: replies.join('\n\n') }];
}

export function messagesOf(turn: Turn, style: Style): ChatMessage[] {
  if ('instruction' in turn) return [{ role: 'user', content: turn.instruction.toWellFormed() }];
  const exchanges = style.setup.mode === 'tools' ? exchangesOf(turn, style) : [];
  return exchanges.length > 0 ? asCalls(turn.action, exchanges, style) : asWords(turn, style);
}
