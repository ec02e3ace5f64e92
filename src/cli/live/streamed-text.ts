/** Shows models' text on standard error as it is streamed. One stream is printed at a time, and the rest are buffered. */
import type { Envelope } from '../../protocol/envelope.ts';
import type { StreamedText } from '../../runtime/index.ts';
import { stderr } from '../terminal/streams.ts';
import { printable } from '../terminal/text.ts';

/** The active stream gives way to another after this long without text, as when its worker has died. */
const IDLE_MS = 1000;
const OPENING_CHARS = 200;
const RESTART_MARK = '(starting again)';

/** One assignment's text. Text and journaled messages travel apart, so either may be a step ahead of the other. */
interface TextStream {
  prefix: string;
  step: number;
  buffered: string;
  /** The start of the step's text. */
  opening: string;
  printedAt: number;
  /** The last step of which some text was shown, and the last that ended before any was. */
  shownStep: number;
  missedStep: number;
}

const EMPTY_STREAM: TextStream = {
  prefix: '',
  step: 0,
  buffered: '',
  opening: '',
  printedAt: 0,
  shownStep: 0,
  missedStep: 0,
};

const keyOf = ({ task_id, assignment_id }: Pick<Envelope, 'task_id' | 'assignment_id'>) =>
  JSON.stringify([task_id, assignment_id]);

/** `label` opens each line, so that no line of a model's can pass for another kind. */
export function streamedTextPrinter(label: (text: StreamedText) => string) {
  const streams = new Map<string, TextStream>();
  let active: TextStream | undefined;

  function streamOf(key: string): TextStream {
    const stream = streams.get(key) ?? { ...EMPTY_STREAM };
    streams.set(key, stream);
    return stream;
  }

  function flush(stream: TextStream): void {
    for (const [index, line] of printable(stream.buffered).split('\n').entries()) {
      if (index > 0 || stream.shownStep !== stream.step) stderr.write('');
      if (line) stderr.append(stream, stream.prefix, stderr.colours.dim(line));
    }
    Object.assign(stream, { buffered: '', shownStep: stream.step, printedAt: performance.now() });
  }

  return {
    onText(streamed: StreamedText): void {
      const stream = streamOf(keyOf(streamed));
      if (streamed.step <= stream.missedStep) return;
      const isNew = streamed.restart || stream.step !== streamed.step;
      if (isNew) Object.assign(stream, { buffered: '', opening: '' });
      if (streamed.restart && stream.shownStep > 0)
        stream.buffered = `${stream.shownStep === streamed.step ? '\n' : ''}${RESTART_MARK}\n`;
      stream.buffered += streamed.text;
      stream.opening = (stream.opening + streamed.text).slice(0, OPENING_CHARS);
      stream.step = streamed.step;
      stream.prefix = `${label(streamed)} ${stderr.colours.dim('│')} `;
      if (active && active !== stream && performance.now() - active.printedAt < IDLE_MS) return;
      active = stream;
      flush(stream);
    },

    /** Takes note of a message. For an action, says whether its thought has been shown. */
    noteMessage(message: Envelope): boolean {
      const { type, step = 0 } = message;
      if (type === 'result' || type === 'revoke') streams.delete(keyOf(message));
      if (message.type !== 'action') return false;
      const stream = streamOf(keyOf(message));
      if (active === stream && stream.step <= step) active = undefined;
      if (stream.shownStep < step) stream.missedStep = step;
      else if (stream.buffered) flush(stream);
      const thought = message.payload.thought.trim().slice(0, OPENING_CHARS / 2);
      return stream.shownStep > step || (stream.shownStep === step && stream.opening.includes(thought));
    },
  };
}
