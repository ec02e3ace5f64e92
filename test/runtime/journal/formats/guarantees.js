/** What any later build owes a stored task. The golden tests and the mutation script both check this table. */
import { hashOf } from './ledger.js';

/** The phases whose results the table reads, in order. */
export const PHASES = ['read', 'replayStored', 'finish', 'messageHashes'];

const isObject = (value) => typeof value === 'object' && value !== null;

/** `value` without the fields that `model` lacks, since a later build may add some. */
function withoutAdditions(value, model) {
  if (!isObject(value) || !isObject(model)) return value;
  if (Array.isArray(value)) return value.map((item, index) => withoutAdditions(item, model[index]));
  return Object.fromEntries(Object.keys(model).map((key) => [key, withoutAdditions(value[key], model[key])]));
}

const exactly = (field) => (stored, found) => [stored[field], found[field]];
const atLeast = (field) => (stored, found) => [stored[field], withoutAdditions(found[field], stored[field])];

/** Why a task in flight is idle is not stored, and depends on who serves it now. */
const apartFromIdleReason = (field) => (stored, found) =>
  atLeast(field)(stored, found).map((outcome) =>
    ['queued', 'running'].includes(outcome?.status) ? { ...outcome, reason: null } : outcome,
  );

/** `pair` gives what is wanted and what was found, for one task or scenario. */
const guarantee = (title, storedPhase, foundPhase, pair) => ({
  title,
  /** Gives `{ name, wanted, found }` for each task or scenario. The last two are equal if the guarantee holds. */
  compare: (expected, results) =>
    Object.entries(expected[storedPhase]).map(([name, stored]) => {
      const result = results[foundPhase][name] ?? { error: 'It is missing.' };
      const [wanted, found] = result.error ? ['no error', result.error] : pair(stored, result);
      return { name, wanted, found };
    }),
});

export const GUARANTEES = [
  guarantee('lists each task as it was', 'read', 'read', apartFromIdleReason('listed')),
  guarantee('shows each task as it was', 'read', 'read', apartFromIdleReason('shown')),
  guarantee('gives the same messages', 'read', 'read', exactly('messages')),
  guarantee('shows the same request at every model step', 'read', 'read', exactly('requests')),
  guarantee('replays what it exports', 'read', 'read', atLeast('replay')),
  guarantee('replays the stored exports', 'read', 'replayStored', atLeast('replay')),
  guarantee('finishes every task, and asks nothing more on the way', 'finish', 'finish', exactly('tasks')),
  guarantee('makes the external calls that were left, and no other', 'finish', 'finish', exactly('effects')),
  guarantee('pays for no more model calls than were left', 'finish', 'finish', ({ calls }, found) => [
    calls,
    Math.max(calls, found.calls),
  ]),
  guarantee('adds to the past, and changes none of it', 'read', 'messageHashes', ({ messages }, hashes) => [
    messages.map(hashOf),
    hashes.slice(0, messages.length),
  ]),
];
