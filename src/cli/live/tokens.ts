/** Shows models' text on standard error as it is streamed. Of several at once, one has the floor and the rest wait. */
import type { Envelope } from '../../protocol/envelope.ts';
import type { StreamedText } from '../../runtime/index.ts';
import { stderr } from '../terminal/streams.ts';
import { printable } from '../terminal/text.ts';

/** A speaker that is silent for this long, perhaps because its worker died, loses the floor. */
const PATIENCE_MS = 1000;

/** One assignment's text. Text and journaled messages travel apart, so either may be a step ahead of the other. */
interface Speaker {
  opening: string;
  step: number;
  unsaid: string;
  spokeAt: number;
  /** The last step of which some text was shown, and the last that ended before any was. */
  shownStep: number;
  missedStep: number;
}

const SILENT: Speaker = { opening: '', step: 0, unsaid: '', spokeAt: 0, shownStep: 0, missedStep: 0 };

const keyOf = ({ task_id, assignment_id }: Pick<Envelope, 'task_id' | 'assignment_id'>) =>
  JSON.stringify([task_id, assignment_id]);

/** `label` opens each line, so that no line of a model's can pass for another kind. */
export function tokenView(label: (text: StreamedText) => string) {
  const speakers = new Map<string, Speaker>();
  let floor: Speaker | undefined;

  function speakerOf(key: string): Speaker {
    const speaker = speakers.get(key) ?? { ...SILENT };
    speakers.set(key, speaker);
    return speaker;
  }

  function speak(speaker: Speaker): void {
    for (const [index, line] of printable(speaker.unsaid).split('\n').entries()) {
      if (index > 0 || speaker.shownStep !== speaker.step) stderr.write('');
      if (line) stderr.append(speaker, speaker.opening, stderr.colours.dim(line));
    }
    Object.assign(speaker, { unsaid: '', shownStep: speaker.step, spokeAt: performance.now() });
  }

  return {
    hear(streamed: StreamedText): void {
      const speaker = speakerOf(keyOf(streamed));
      if (streamed.step <= speaker.missedStep) return;
      speaker.unsaid = (speaker.step === streamed.step ? speaker.unsaid : '') + streamed.text;
      speaker.step = streamed.step;
      speaker.opening = `${label(streamed)} ${stderr.colours.dim('│')} `;
      if (floor && floor !== speaker && performance.now() - floor.spokeAt < PATIENCE_MS) return;
      floor = speaker;
      speak(speaker);
    },

    /** Takes note of a message. For an action, says whether its text has been shown. */
    settle(message: Envelope): boolean {
      const { type, step = 0 } = message;
      if (type === 'result' || type === 'revoke') speakers.delete(keyOf(message));
      if (type !== 'action') return false;
      const speaker = speakerOf(keyOf(message));
      if (floor === speaker && speaker.step <= step) floor = undefined;
      if (speaker.shownStep < step) speaker.missedStep = step;
      else if (speaker.unsaid) speak(speaker);
      return speaker.shownStep >= step;
    },
  };
}
