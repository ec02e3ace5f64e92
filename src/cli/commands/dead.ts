/** `dead`: the messages that could not be read or used, oldest first, each with the reason. */
import { z } from 'zod';
import { parseJson } from '../../protocol/json.ts';
import { asText } from '../../protocol/text.ts';
import { action } from '../action.ts';
import { paragraphs } from '../present/outcome.ts';
import { stderr, stdout } from '../terminal/streams.ts';
import { fit } from '../terminal/table.ts';

const Letter = z.looseObject({ reason: z.string() });
const REASON_COLUMNS = 1000;

export const dead = action({}, async (_, session) => {
  const stored = await (await session.core()).bus.deadLetters();
  // Any client of the server can publish there.
  const letters = stored.map(
    (data) => Letter.safeParse(parseJson(data)).data ?? { reason: 'No reason was given', data },
  );
  if (letters.length === 0 && !session.json) return stderr.line('No dead letters.');
  await session.print(letters, () =>
    paragraphs(
      ...letters.map(({ reason, ...rest }) => [
        stdout.colours.red(fit(reason, REASON_COLUMNS)),
        ...Object.entries(rest).map(([key, value]) => `  ${fit(`${key}: ${asText(value)}`, stdout.columns() - 2)}`),
      ]),
    ),
  );
});
