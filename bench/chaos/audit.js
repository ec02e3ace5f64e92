/** Sets the ledger against the log. The log is read with a plain NATS client, so no code under test keeps the score. */
import { jetstreamManager } from '@nats-io/jetstream';
import pLimit from 'p-limit';

/** Every envelope in the tasks' journals, with the server's time. A worker's mail counts in its own journal only. */
export async function readLog(client) {
  const { streams } = await jetstreamManager(client);
  const { state } = await streams.info('LOOP_LOG');
  const sequences = Array.from({ length: state.last_seq }, (_, index) => index + 1);
  const stored = await pLimit(64).map(sequences, (seq) => streams.getMessage('LOOP_LOG', { seq }));
  return stored
    .filter((message) => message && !message.subject.includes('~'))
    .flatMap((message) => {
      const { input, output } = message.json();
      const envelopes = message.subject.endsWith('.supervisor') ? output : [input, ...output];
      return envelopes.map((envelope) => ({ ...envelope, storedAt: message.time.getTime() }));
    });
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return groups;
}

const asks =
  (kind) =>
  ({ type, payload }) =>
    type === 'question' && payload.kind === kind;

export function audit({ orders, entries, log, struck }) {
  const byTask = groupBy(log, ({ task_id }) => task_id);
  const messages = (order, wanted) => (byTask.get(order) ?? []).filter(({ type }) => type === wanted);
  const requests = groupBy(entries, ({ order, step }) => `${order} ${step}`);
  const payments = (order) => requests.get(`${order} payment`)?.length ?? 0;
  const hasSucceeded = (order) =>
    messages(order, 'outcome')
      .map(({ payload }) => `${payload.status}: ${payload.output}`)
      .join() === `succeeded: ${order} is settled`;

  const journaled = new Map(
    log.filter(({ type }) => type === 'action').map(({ payload, storedAt }) => [entries[payload.thought], storedAt]),
  );
  /** It could not know that it had been replaced. A server's fault stalls whoever is connected to it. */
  const wasStalled = ({ sender, at }, since) =>
    struck.some(
      ({ fault, victim, from, to }) => (victim === sender || fault.of === 'server') && from < at && to > since,
    );
  /** A stall that was not injected, such as a starved CPU: another took over and answered, and nobody has since. */
  function wasReplaced({ order, sender, at }, kept) {
    const claims = messages(order, 'claim').filter(({ storedAt }) => storedAt <= at);
    return (
      sender !== kept.sender && claims.length > 0 && claims.every(({ storedAt }) => storedAt <= journaled.get(kept))
    );
  }
  const calls = { again: [], stalled: [], cutOff: [] };
  for (const tries of [...requests.values()].filter(([{ step }]) => step !== 'payment')) {
    const kept = tries.find((entry) => journaled.has(entry));
    for (const entry of tries.filter((other) => other !== kept)) {
      if (journaled.has(entry)) calls.again.push(entry.order);
      else if (!kept || entry.at <= journaled.get(kept)) calls.cutOff.push(entry.order);
      else if (wasStalled(entry, journaled.get(kept)) || wasReplaced(entry, kept)) calls.stalled.push(entry.order);
      else calls.again.push(`${entry.order} ${entry.step} (by ${kept.sender}, then ${entry.sender})`);
    }
  }

  const resumption = (order, from) => messages(order, 'claim').find(({ storedAt }) => storedAt > from)?.storedAt;
  return {
    lost: orders.filter((order) => !hasSucceeded(order)),
    repeated: orders.filter((order) => payments(order) > 1),
    skipped: orders.filter(
      (order) => payments(order) === 0 && !messages(order, 'question').some(asks('unknown_outcome')),
    ),
    calls,
    journaled: journaled.size,
    claims: log.filter(({ type }) => type === 'claim').length,
    asked: log.filter(asks('unknown_outcome')).length,
    mismatches: log.filter(asks('mismatch')).length,
    settledLate: log.filter(({ type, payload }) => type === 'decision' && payload.by === 'the late result').length,
    resumeMs: struck
      .filter(({ alone }) => alone)
      .flatMap(({ held, from }) => held.map((order) => (resumption(order, from) ?? Infinity) - from)),
  };
}
