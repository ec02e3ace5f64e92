/** A file with a line for every model call and every external effect. It outlives a process that is killed. */
import { createHash } from 'node:crypto';
import { appendFileSync, readFileSync } from 'node:fs';

const isPlain = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);
const inKeyOrder = (_, value) =>
  isPlain(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;

/** The same for equal JSON values, whatever the order of their keys. */
export const hashOf = (value) =>
  createHash('sha256').update(JSON.stringify(value, inKeyOrder)).digest('hex').slice(0, 16);

/** Each entry has `scenario`, and either `model` with the hash of its `request`, or `effect`. Parses the lines with `text`. */
export const readLedger = (file, text = '{') =>
  readFileSync(file, 'utf8')
    .split('\n')
    .filter((line) => line.includes(text))
    .map((line) => JSON.parse(line));

/** One scenario's part of the ledger. */
export function openLedger(file, scenario) {
  const entries = () => readLedger(file, JSON.stringify(scenario)).filter((entry) => entry.scenario === scenario);
  const calls = entries().flatMap(({ model }) => model ?? []);
  const add = (entry) => appendFileSync(file, `${JSON.stringify({ scenario, ...entry })}\n`);
  const callsTo = (model) => calls.filter((name) => name === model).length;
  return {
    file,
    entries,
    callsTo,
    addEffect: (effect) => add({ effect }),
    /** Gives the number of earlier calls to this model. */
    addCall(model, request) {
      add({ model, request: hashOf(request) });
      calls.push(model);
      return callsTo(model) - 1;
    },
  };
}
