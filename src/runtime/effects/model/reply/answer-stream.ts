/** Picks the answer out of a reply while it is streamed, and leaves out the thought and the other calls. */
import { JSONParser } from '@streamparser/json';
import type { RequestSetup } from '../../../../protocol/chat.ts';
import { asText } from '../../../../protocol/text.ts';
import { realClock } from '../../../common/clock.ts';
import type { Redactor } from '../../../common/secrets.ts';
import type { Prompt } from '../client.ts';
import type { StreamListener } from '../endpoint/completion.ts';
import type { ParsedAction } from './action.ts';
import { redactStream } from './redact.ts';
import { afterLeadingThinking } from './thinking.ts';

/**
 * Plain text is a thought if a call follows it, and the answer if none does. A thought is a sentence or two, so text is
 * held back until it is longer than this, or has gone on for longer.
 */
const THOUGHT_LIMIT = { chars: 400, ms: 1500 };

/** Takes a JSON object in pieces, and writes the text of its `answer`. In an envelope, `action` must come first. */
function answerDecoder(write: (text: string) => void, isEnvelope: boolean): (piece: string) => void {
  const parser = new JSONParser({ paths: ['$.action', '$.answer'], emitPartialTokens: true, emitPartialValues: true });
  let isAnswer = !isEnvelope;
  let written = 0;
  parser.onValue = ({ key, value }) => {
    if (key === 'action' && isEnvelope) isAnswer = value === 'final_answer';
    if (key !== 'answer' || !isAnswer || typeof value !== 'string' || value.length <= written) return;
    write(value.slice(written));
    written = value.length;
  };
  // What cannot be decoded here may yet be repaired, and is then passed on at the end.
  parser.onError = () => {
    isAnswer = false;
  };
  return (piece) => {
    if (!parser.isEnded) parser.write(piece);
  };
}

export class AnswerStream implements StreamListener {
  /** What the listener has been given since it was last told to start again. */
  #sent = '';
  #output: (text: string) => void;
  #held = '';
  /** Where text goes once it is no longer held. */
  #takeText: ((text: string) => void) | undefined;
  #call: { index: number; decode(piece: string): void } | undefined;
  #hasCalls = false;
  #cancelTimer: (() => void) | undefined;

  constructor(
    private readonly prompt: Pick<Prompt, 'conversation' | 'onText' | 'onRestart'>,
    private readonly mode: RequestSetup['mode'],
    private readonly redactor: Redactor,
  ) {
    this.#output = redactStream(redactor, (text) => this.#send(text));
  }

  #send(text: string): void {
    this.#sent += text;
    if (text) this.prompt.onText(text);
  }

  #restart(): void {
    if (this.#sent) this.prompt.onRestart?.();
    this.#sent = '';
    this.#output = redactStream(this.redactor, (text) => this.#send(text));
  }

  #release(text: string, take: (text: string) => void): void {
    this.#cancelTimer?.();
    this.#takeText = take;
    take(text);
  }

  onText(text: string): void {
    if (this.#hasCalls || this.prompt.conversation.answer !== 'text') return;
    if (this.#takeText) {
      this.#takeText(text);
      return;
    }
    this.#held += text;
    const said = afterLeadingThinking(this.#held);
    if (!said) return;
    const write = (more: string) => this.#output(more);
    if (this.mode === 'json') {
      if (said.includes('{')) this.#release(said.slice(said.indexOf('{')), answerDecoder(write, true));
    } else if (said.length > THOUGHT_LIMIT.chars) this.#release(said, write);
    else {
      const release = () => this.#release(afterLeadingThinking(this.#held), write);
      this.#cancelTimer ??= realClock.after(THOUGHT_LIMIT.ms, release);
    }
  }

  onCall(index: number, name: string, piece: string): void {
    if (!this.#hasCalls) {
      this.#hasCalls = true;
      this.#cancelTimer?.();
      this.#restart();
    }
    if (name !== 'final_answer' || this.prompt.conversation.answer !== 'text') return;
    this.#call ??= { index, decode: answerDecoder((text) => this.#output(text), false) };
    if (this.#call.index === index) this.#call.decode(piece);
  }

  /** Makes what was sent equal the answer. A structured answer is sent here, whole. `action` is absent after a failure. */
  end(action: ParsedAction | undefined): void {
    this.#cancelTimer?.();
    if (!action) return;
    const answer = action.action === 'final_answer' ? asText(action.answer) : '';
    if (this.#sent.trim() === answer.trim()) return;
    if (!answer.startsWith(this.#sent)) this.#restart();
    this.#send(answer.slice(this.#sent.length));
  }
}
