/** Two `loopwright serve` processes for each role. One that ends is started again, with an empty data folder. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
export const LOOP = fileURLToPath(new URL('loop.yaml', import.meta.url));
const ROLES = ['supervisor', 'cashier', 'validator'];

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
    const args = [MAIN, 'serve', LOOP, '--role', member.role, '--concurrency', '32'];
    const child = spawn(process.execPath, args, { env, stdio: ['ignore', 'ignore', 'pipe'] });
    const lines = [];
    Object.assign(member, { name, child, ready: false });
    createInterface(child.stderr).on('line', (line) => {
      lines.push(line);
      member.ready ||= line.startsWith('ready');
    });
    child.on('close', (_, signal) => {
      if (stopping) return;
      // One that starts while NATS is away gives up at once, as it should.
      if (signal !== 'SIGKILL' && !lines.join().includes('Cannot connect'))
        crashes.push(`${name}: ${lines.join('\n')}`);
      start(member);
    });
  }

  function kill() {
    stopping = true;
    return members.filter(({ child }) => child.kill('SIGKILL'));
  }

  process.once('exit', kill);
  for (const role of [...ROLES, ...ROLES]) members.push({ role, wires: await network.wires() });
  members.forEach(start);
  return { members, crashes, stop: () => Promise.all(kill().map(({ child }) => once(child, 'close'))) };
}
