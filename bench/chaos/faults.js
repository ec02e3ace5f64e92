/** The faults. Each lasts until its promise resolves. */
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';

const kill = ({ child }) => child.kill('SIGKILL') && once(child, 'close');

async function restart(server, ms) {
  await server.kill();
  await sleep(ms / 2);
  await server.start();
}

async function freeze(victim, ms) {
  const { pid } = victim.child ?? victim;
  process.kill(pid, 'SIGSTOP');
  await sleep(ms);
  process.kill(pid, 'SIGCONT');
}

async function cutOff({ wires }, ms) {
  for (const wire of wires) wire.cut();
  await sleep(ms);
  for (const wire of wires) wire.mend();
}

/** `share` is out of 26. A single server has no peers to be cut off from, so there that share goes to the workers. */
export const FAULTS = [
  { name: 'kill -9 of a worker', of: 'worker', share: 6, strike: kill },
  { name: 'freeze of a worker', of: 'worker', share: 5, strike: freeze },
  { name: 'partition of a worker', of: 'worker', share: 2, strike: cutOff },
  { name: 'kill -9 of a supervisor', of: 'supervisor', share: 4, strike: kill },
  { name: 'freeze of a supervisor', of: 'supervisor', share: 3, strike: freeze },
  { name: 'partition of a supervisor', of: 'supervisor', share: 2, strike: cutOff },
  { name: 'rolling deploy', of: 'fleet', share: 1, strike: (fleet) => fleet.deploy() },
  { name: 'kill -9 of a NATS server', of: 'server', share: 1, strike: restart },
  { name: 'freeze of a NATS server', of: 'server', share: 1, strike: freeze },
  { name: 'partition of a NATS server', of: 'server', share: 1, strike: cutOff },
];

/** So many faults in their shares, shuffled. */
export function dealFaults(count, replicas, between) {
  const deck = FAULTS.flatMap((fault) =>
    Array(fault.share).fill(replicas === 1 && fault === FAULTS.at(-1) ? FAULTS[2] : fault),
  );
  const shuffled = () =>
    deck
      .map((fault) => ({ fault, place: between(0, 1e9) }))
      .sort((a, b) => a.place - b.place)
      .map(({ fault }) => fault);
  return Array.from({ length: Math.ceil(count / deck.length) }, shuffled)
    .flat()
    .slice(0, count);
}
