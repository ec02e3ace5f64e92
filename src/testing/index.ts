/** `loopwright/testing`: a scripted stand-in for a model, for tests of your own loops. */
import type { AssistantMessage, ChatRequest } from '../protocol/chat.ts';
import { toPlainJson } from '../protocol/json.ts';
import type { ModelFunction } from '../runtime/index.ts';

export type { AssistantMessage, ChatRequest };

type Said = string | AssistantMessage;

/** Text, an assistant message, or a function that makes either from the request (or throws, to fail the call). */
export type ScriptedReply = Said | ((request: ChatRequest) => Said | Promise<Said>);

export interface ScriptedModel extends ModelFunction {
  /** Every request that it was sent, in order. */
  readonly requests: ChatRequest[];
}

/** A reply that calls several tools at once. */
export function callTools(...calls: [name: string, args?: object][]): AssistantMessage {
  return {
    role: 'assistant',
    content: '',
    tool_calls: calls.map(([name, args = {}], index) => ({
      id: `call_${index}`,
      type: 'function',
      function: { name, arguments: JSON.stringify(toPlainJson(args)) },
    })),
  };
}

/** A reply that calls a tool. `need_reflection`, `handoff` and `dispatch` are called like any other. */
export function callTool(name: string, args: object = {}): AssistantMessage {
  return callTools([name, args]);
}

export function finalAnswer(answer: unknown, confidence?: number): AssistantMessage {
  return callTool('final_answer', { answer, confidence });
}

/**
 * A model that gives these replies in order, streams its answer, and fails at once after the last.
 *
 * With `per: 'assignment'` every assignment starts from the first reply, so any number of tasks can share the model
 * at once. The place in the script is then the number of the model's own replies in the request.
 */
export function scriptedModel(
  replies: readonly ScriptedReply[],
  { per = 'model' }: { per?: 'model' | 'assignment' } = {},
): ScriptedModel {
  const requests: ChatRequest[] = [];
  const model = async (request: ChatRequest): Promise<AssistantMessage> => {
    const place =
      per === 'model' ? requests.length : request.messages.filter(({ role }) => role === 'assistant').length;
    requests.push(request);
    const reply = replies[place];
    if (reply === undefined) {
      const error = new Error(`the script has ${replies.length} replies, and was asked for number ${place + 1}`);
      throw Object.assign(error, { retryable: false });
    }
    const said = typeof reply === 'function' ? await reply(request) : reply;
    return typeof said === 'string' ? { role: 'assistant', content: said } : said;
  };
  return Object.assign(model, { requests, stream: true });
}
