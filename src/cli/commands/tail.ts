/** `tail`: messages as they are journaled, one a line. */
import stringWidth from 'string-width';
import { z } from 'zod';
import { type Envelope, MESSAGES } from '../../protocol/envelope.ts';
import { UsageError } from '../../protocol/errors.ts';
import { action, Text } from '../action.ts';
import { untilStopSignal } from '../exit.ts';
import { streamedTextPrinter } from '../live/streamed-text.ts';
import { describeMessage } from '../present/message.ts';
import { localTime } from '../terminal/figures.ts';
import { stderr, stdout } from '../terminal/streams.ts';
import { pad, truncate } from '../terminal/table.ts';
import { oneLine } from '../terminal/text.ts';

const TYPES = Object.keys(MESSAGES).sort();
const Filter = {
  id: Text,
  role: Text,
  type: z.enum(TYPES, `must be one of ${TYPES.join(', ')}`).optional(),
  follow: z.boolean(),
};

const WIDTHS = { id: 10, route: 25, type: 11, gist: 60 };

/** The line shows the message's id, so that the user can pass it to `--at`. */
function lineOf(message: Envelope, withTask: boolean): string {
  const { colours } = stdout;
  const { timestamp, task_id, id, from, to, type } = message;
  const [gist, tone = 'reset'] = describeMessage(message);
  const head = [
    colours.dim(localTime(timestamp).slice(-8)),
    ...(withTask ? [colours.magenta(oneLine(task_id))] : []),
    colours.dim(pad(oneLine(id), WIDTHS.id)),
    colours.cyan(pad(oneLine(from === to ? from : `${from} → ${to}`), WIDTHS.route)),
    pad(type, WIDTHS.type),
  ].join(' ');
  const room = stdout.isTerminal ? stdout.columns() - stringWidth(head) - 1 : stdout.columns();
  return `${head} ${colours[tone](truncate(gist, Math.max(room, WIDTHS.gist)))}`;
}

export const tail = action(Filter, async ({ id, ...filter }, session) => {
  if (id === undefined && !filter.follow) {
    throw new UsageError('--no-follow needs a task id: without one, tail shows only what happens from now on.');
  }
  const stop = new AbortController();
  void untilStopSignal().then(() => stop.abort());
  stdout.closed.addEventListener('abort', () => stop.abort());

  const tokens = streamedTextPrinter(({ task_id, role }) =>
    stderr.colours.cyan(oneLine(id ? role : `${task_id} ${role}`)),
  );
  const onText = filter.type === undefined ? tokens.onText : undefined;
  for await (const message of (await session.runtime()).tail(id, { ...filter, signal: stop.signal, onText })) {
    tokens.noteMessage(message);
    await session.print(message, () => [lineOf(message, id === undefined)]);
    await stdout.flushed();
  }
});
