/** `memory`: long-term memory, by hand. */
import { z } from 'zod';
import { UsageError } from '../../protocol/errors.ts';
import type { Memory } from '../../protocol/steps.ts';
import { action, Count, fileOrStdin, Text } from '../action.ts';
import type { Session } from '../session.ts';
import { plural } from '../terminal/figures.ts';
import { stderr } from '../terminal/streams.ts';
import { type Column, numberColumn, table } from '../terminal/table.ts';
import { oneLine } from '../terminal/text.ts';

const Where = { scope: Text, model: Text };

const COLUMNS: Column<Memory>[] = [
  { title: 'id', cell: ({ id }) => id },
  { title: 'kind', cell: ({ kind }) => kind },
  numberColumn('confidence', ({ confidence }) => confidence.toFixed(2)),
  { title: 'source', cell: ({ source }) => source ?? '-' },
  { title: 'text', truncates: true, cell: ({ text }) => text },
];

const storeOf = async (session: Session) => (await session.runtime()).memory;

async function printEntries<Entry>(session: Session, columns: Column<Entry>[], entries: Entry[]): Promise<void> {
  if (entries.length === 0 && !session.json) stderr.line('No memories.');
  else await session.print(entries, () => table(columns, entries));
}

const Added = { text: Text, file: z.array(z.string()).default([]), ...Where };

export const add = action(Added, async ({ text, file: files, ...where }, session) => {
  if ((text === undefined) === (files.length === 0)) throw new UsageError('Give either a text or --file PATH.');
  const store = await storeOf(session);
  if (text !== undefined) {
    const [entry] = await store.add([{ text }], where);
    return session.print(entry, () => (entry ? [entry.id] : []));
  }
  const added: Memory[][] = [];
  for (const file of files) added.push(await store.addFile(file, where));
  await session.print(added.flat(), () =>
    files.map((file, at) => `${oneLine(file)}: ${plural(added[at]?.length ?? 0, 'memory', 'memories')}.`),
  );
});

export const importFile = action({ file: z.string(), ...Where }, async ({ file, ...where }, session) => {
  const entries = await (await storeOf(session)).import(fileOrStdin(file), where);
  await session.print(entries, () => [`Imported ${plural(entries.length, 'memory', 'memories')}.`]);
});

export const search = action({ query: z.string(), limit: Count, ...Where }, async ({ query, ...options }, session) => {
  const found = await (await storeOf(session)).search(query, options);
  const score: Column<Memory & { score: number }> = { title: 'score', cell: (entry) => entry.score.toFixed(3) };
  await printEntries(session, [score, ...COLUMNS], found);
});

export const list = action({ limit: Count, scope: Text }, async (options, session) =>
  printEntries(session, COLUMNS, await (await storeOf(session)).list(options)),
);

export const forget = action({ id: z.string(), scope: Text }, async ({ id, scope }, session) => {
  if (!(await (await storeOf(session)).forget(id, { scope }))) {
    throw new UsageError(`There is no memory "${id}". Find its id with "memory list --scope NAME".`);
  }
  await session.print({ forgotten: id }, () => [`Forgot ${oneLine(id)}.`]);
});
