/** Two `loopwright serve` processes for each role. One that ends is started again, with an empty data folder. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
export const LOOP = fileURLToPath(new URL('loop.yaml', import.meta.url));
const RENAMED = fileURLToPath(new URL('renamed.yaml', import.meta.url));
const ROLES = ['supervisor', 'cashier', 'validator'];
const REPLACEMENT_MS = 90_000;

export async function startFleet({ network, ledger, folder }) {
  const members = [];
  /** The last words of each process that ended unasked. */
  const crashes = [];
  let [started, stopping] = [0, false];

  function start(member) {
    const name = `${member.role}-process-${++started}`;
    const env = {
      NATS_URL: member.wires.map(({ address }) => address).join(','),
      OPENAI_BASE_URL: ledger.url,
      OPENAI_API_KEY: name,
      LOOP_MODEL: 'scripted',
      LOOP_DATA: join(folder, name),
      LOG_LEVEL: 'error',
    };
    const args = [MAIN, 'serve', member.file, '--role', member.role, '--concurrency', '32', '--drain', '1s'];
    const child = spawn(process.execPath, args, { env, stdio: ['ignore', 'ignore', 'pipe'] });
    const lines = [];
    Object.assign(member, { name, child, ready: false, isLeaving: false });
    createInterface(child.stderr).on('line', (line) => {
      lines.push(line);
      member.ready ||= !member.isLeaving && line.startsWith('ready');
    });
    child.on('close', (_, signal) => {
      if (stopping) return;
      // One that starts while NATS is away gives up at once, as it should.
      if (signal !== 'SIGKILL' && !member.isLeaving && !lines.join().includes('Cannot connect'))
        crashes.push(`${name}: ${lines.join('\n')}`);
      start(member);
    });
  }

  /** Replaces the processes one by one with ones that serve the other loop file. */
  async function deploy() {
    const file = members[0].file === LOOP ? RENAMED : LOOP;
    for (const member of members) {
      Object.assign(member, { file, ready: false, isLeaving: true });
      member.child.kill('SIGTERM');
      for (const deadline = Date.now() + REPLACEMENT_MS; !member.ready; await sleep(20))
        if (Date.now() > deadline) throw new Error(`A deploy could not replace ${member.name}.`);
    }
  }

  function kill() {
    stopping = true;
    return members.filter(({ child }) => child.kill('SIGKILL'));
  }

  process.once('exit', kill);
  for (const role of [...ROLES, ...ROLES]) members.push({ role, file: LOOP, wires: await network.wires() });
  members.forEach(start);
  return { members, crashes, deploy, stop: () => Promise.all(kill().map(({ child }) => once(child, 'close'))) };
}
