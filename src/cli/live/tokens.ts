/** Shows models' text on standard error as it is streamed. Of several at once, one has the floor and the rest wait. */
import type { Envelope } from '../../protocol/envelope.ts';
import type { StreamedText } from '../../runtime/runtime.ts';
import { stderr } from '../terminal/streams.ts';
import { printable } from '../terminal/text.ts';

/** A speaker that is silent for this long, perhaps because its worker died, loses the floor. */
const PATIENCE_MS = 1000;

interface Speech {
  unsaid: string;
  shown: boolean;
  spokeAt: number;
}

const keyOf = ({ task_id, assignment_id }: Pick<Envelope, 'task_id' | 'assignment_id'>) =>
  JSON.stringify([task_id, assignment_id]);

/** `label` opens each line, so that no line of a model's can pass for another kind. */
export function tokenView(label: (text: StreamedText) => string) {
  const speeches = new Map<string, Speech>();
  let floor: Speech | undefined;

  return {
    hear(streamed: StreamedText): void {
      const speech = speeches.get(keyOf(streamed)) ?? { unsaid: '', shown: false, spokeAt: 0 };
      speeches.set(keyOf(streamed), speech);
      speech.unsaid += streamed.text;
      if (floor && floor !== speech && performance.now() - floor.spokeAt < PATIENCE_MS) return;
      const opening = `${label(streamed)} ${stderr.colours.dim('│')} `;
      for (const [index, line] of printable(speech.unsaid).split('\n').entries()) {
        if (index > 0) stderr.write('');
        if (line) stderr.append(speech, opening, stderr.colours.dim(line));
      }
      floor = Object.assign(speech, { unsaid: '', shown: true, spokeAt: performance.now() });
    },

    /** Ends the speech that this message closes, if any, and says whether it was shown. */
    settle(message: Envelope): boolean {
      if (!['action', 'failure', 'revoke', 'expired'].includes(message.type)) return false;
      const speech = speeches.get(keyOf(message));
      speeches.delete(keyOf(message));
      if (floor === speech) floor = undefined;
      return speech?.shown ?? false;
    },
  };
}
