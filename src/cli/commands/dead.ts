/** `dead`: lists the messages that could not be read or used, oldest first and with the reason, or resends them. */
import { z } from 'zod';
import { asText } from '../../protocol/text.ts';
import { action } from '../action.ts';
import { EXIT } from '../exit.ts';
import { paragraphs } from '../present/outcome.ts';
import type { Session } from '../session.ts';
import { stderr, stdout } from '../terminal/streams.ts';
import { truncate } from '../terminal/table.ts';

const LINE_COLUMNS = 1000;

async function list(session: Session): Promise<number> {
  const letters = await (await session.runtime()).dead();
  if (letters.length === 0 && !session.json) stderr.line('No dead letters.');
  await session.print(letters, () =>
    paragraphs(
      ...letters.map(({ reason, id, ...rest }) => [
        stdout.colours.red(truncate(reason, LINE_COLUMNS)),
        `  ${truncate(`id: ${id}`, LINE_COLUMNS)}`,
        ...Object.entries(rest).map(
          ([key, value]) => `  ${truncate(`${key}: ${asText(value)}`, stdout.columns() - 2)}`,
        ),
      ]),
    ),
  );
  return EXIT.ok;
}

async function resend(session: Session, id: string | undefined): Promise<number> {
  const result = await (await session.runtime()).resend(id);
  const { resent, kept } = result;
  if (resent.length + kept.length === 0 && !session.json) stderr.line('No dead letters.');
  await session.print(result, () =>
    [...resent.map((each) => `Resent ${each}.`), ...kept.map((each) => `Kept ${each.id}: ${each.reason}.`)].map(
      (line) => truncate(line, LINE_COLUMNS),
    ),
  );
  return kept.length === 0 ? EXIT.ok : EXIT.failed;
}

export const dead = action({ resend: z.union([z.literal(true), z.string()]).optional() }, (given, session) =>
  given.resend === undefined ? list(session) : resend(session, given.resend === true ? undefined : given.resend),
);
