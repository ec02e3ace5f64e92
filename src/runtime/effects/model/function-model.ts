/** Sends requests to a model that is a function in this process. */
import type { ChatRequest } from '../../../protocol/chat.ts';
import { isObject, toPlainJson } from '../../../protocol/json.ts';
import type { ModelRequest } from '../../../protocol/message.ts';
import { asText, messageOf } from '../../../protocol/text.ts';
import { realClock } from '../../common/clock.ts';
import type { ModelFunction } from '../../config/loop.ts';
import { parseChatCompletion } from './apis/chat-reply.ts';
import { type CallError, type Completion, parseErrorBody, type Send } from './endpoint/completion.ts';

const isChatRequest = (request: ModelRequest): request is ChatRequest => Array.isArray(request.messages);

/** A function gives the assistant message. Its text alone, or a whole completion, is understood too. */
function completionFrom(returned: unknown): Completion {
  // Through JSON, so that the live reply equals the journaled one, and the function keeps no hold on it.
  const given: unknown = typeof returned === 'object' ? toPlainJson(returned) : returned;
  if (typeof given === 'string') return { message: { role: 'assistant', content: given } };
  if (isObject(given)) {
    const { usage, finish_reason, ...message } = given;
    const completion = parseChatCompletion(
      'choices' in given ? given : { choices: [{ message, finish_reason }], usage },
    );
    if (!('cause' in completion) || completion.cause !== 'broken') return completion;
  }
  return { cause: 'threw', text: `it must return an assistant message, not ${asText(given) || given}` };
}

/** An error with a `status`, as HTTP clients throw them, is judged as an endpoint's would be. */
function toCallError(error: unknown): CallError {
  const { status, code, retryable } = isObject(error) ? error : {};
  if (retryable === false) return { cause: 'gave_up', text: messageOf(error) };
  if (typeof status !== 'number') return { cause: 'threw', text: messageOf(error) };
  return parseErrorBody({ message: messageOf(error), code }, status);
}

export function functionSender(call: ModelFunction, timeoutMs: number | undefined): Send {
  return async (request, options) => {
    if (!isChatRequest(request)) return { cause: 'gave_up', text: 'a function takes only Chat Completions requests' };
    // Inside `any`, Node may collect a signal made by `AbortSignal.timeout` before it fires.
    const timeout = timeoutMs === undefined ? undefined : new AbortController();
    const cancelTimer = timeout && realClock.after(Number(timeoutMs), () => timeout.abort());
    const signal = timeout ? AbortSignal.any([options.signal, timeout.signal]) : options.signal;
    const stopped = (): CallError =>
      options.signal.aborted
        ? { cause: 'aborted', text: 'the call was stopped', partial: '' }
        : { cause: 'timeout', text: `it gave no reply in ${Number(timeoutMs) / 1000}s`, partial: '' };
    let giveUp = () => {};
    try {
      const returned = call(request, { signal });
      if (!('then' in Object(returned))) return completionFrom(returned);
      const reply = await new Promise((resolve, reject) => {
        giveUp = reject;
        signal.addEventListener('abort', giveUp);
        Promise.resolve(returned).then(resolve, reject);
        if (signal.aborted) giveUp();
      });
      return completionFrom(reply);
    } catch (error) {
      return signal.aborted ? stopped() : toCallError(error);
    } finally {
      cancelTimer?.();
      signal.removeEventListener('abort', giveUp);
    }
  };
}
