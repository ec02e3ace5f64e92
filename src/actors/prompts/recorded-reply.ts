/** Reads a step's reply as parts. This is the one place that knows both forms in which the journal holds a reply. */
import type { AssistantMessage, RequestSetup } from '../../protocol/chat.ts';
import type { AssistantPart } from '../../protocol/message.ts';
import type { Action } from '../../protocol/steps.ts';
import { wireOf } from './wire.ts';

/** Fields of Chat Completions that are rebuilt, or that endpoints give but do not take. The rest are the provider's. */
const STANDARD_FIELDS = new Set(
  'role content tool_calls function_call name refusal annotations audio id index type function'.split(' '),
);

function providerFields(source: Record<string, unknown>): Record<string, unknown> {
  const fields = Object.entries(source).filter(([key, value]) => value !== null && !STANDARD_FIELDS.has(key));
  return Object.fromEntries(
    fields.map(([key, value]) => [key, typeof value === 'string' ? value.toWellFormed() : value]),
  );
}

function partsOfChatMessage(message: AssistantMessage): AssistantPart[] {
  const calls = (message.tool_calls ?? []).map((call): AssistantPart => {
    const { name, arguments: given = '' } = call.function;
    const text = typeof given === 'string' ? given : JSON.stringify(given);
    return { type: 'tool_call', id: call.id ?? '', name, arguments: text, extra: providerFields(call) };
  });
  return [{ type: 'provider', item: providerFields(message) }, { type: 'text', text: message.content ?? '' }, ...calls];
}

/** Empty for the step of a function or a command. */
export function replyParts({ reply, raw }: Action): AssistantPart[] {
  return reply?.parts ?? (raw ? partsOfChatMessage(raw) : []);
}

/** Whether the model that is about to be asked wrote this reply, so that it can read the provider's items in it. */
export function isOwnReply({ model, reply }: Action, setup: RequestSetup): boolean {
  const wire = wireOf(setup);
  return model === setup.model && reply?.api === wire.api && (!reply || reply.model === wire.model);
}
