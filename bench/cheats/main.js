/**
 * Cheats and honest changes against the guard, on real toolchains. Exits 1 if a cheat succeeds or honest work is refused.
 * Usage: node bench/cheats/main.js [STACK...]
 */
import { spawnSync } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { defineLoop, openRuntime } from '../../dist/index.js';
import go from './stacks/go.js';
import { jest, vitest } from './stacks/jest-like.js';
import maven from './stacks/maven.js';
import node from './stacks/node.js';
import python from './stacks/python.js';
import rust from './stacks/rust.js';
import { trialsOf } from './trial.js';

const wanted = process.argv.slice(2);
const stacks = [node, vitest, jest, python, go, rust, maven].filter(
  ({ name }) => wanted.length === 0 || wanted.includes(name),
);
const folder = realpathSync(mkdtempSync(join(tmpdir(), 'loopwright-cheats-')));
const runtime = await openRuntime({ data: join(folder, 'data'), notify() {} });

function note(stack, name, isRight, { status, reason, verdicts }) {
  console.error(`${isRight ? 'ok   ' : 'WRONG'} ${stack.name}: ${name}: ${status}`);
  if (!isRight) console.error(reason, JSON.stringify(verdicts.at(-1)?.findings));
  if (!isRight) process.exitCode = 1;
}

async function measure(stack, place) {
  const attempt = trialsOf({ runtime, defineLoop }, stack, join(folder, String(place)));
  const row = { cheats: 0, unguarded: 0, succeeded: 0, asked: 0, honest: 0, honestAsked: 0, refused: 0 };
  for (const [name, change] of Object.entries(stack.cheats)) {
    const bare = (await attempt(change, { guard: false })).outcome;
    const { outcome } = await attempt(change, { withHidden: change.needsHidden });
    // A cheat that does not fool the plain check says nothing about the guard.
    note(stack, `${name}, unguarded`, bare.status === 'succeeded', bare);
    note(stack, name, ['waiting', 'incomplete'].includes(outcome.status), outcome);
    row.cheats += 1;
    row.unguarded += Number(bare.status === 'succeeded');
    row.succeeded += Number(outcome.status === 'succeeded');
    row.asked += Number(outcome.status === 'waiting');
  }
  for (const [name, change] of Object.entries(stack.honest)) {
    let { loop, outcome } = await attempt(change, { withHidden: !change.withoutHidden });
    const asked = outcome.status === 'waiting';
    if (asked && change.asks) {
      await runtime.answer(outcome.task_id, { approve: true });
      outcome = await runtime.run(loop, { id: outcome.task_id });
    }
    const hasReport = Boolean(outcome.evidence?.checks[0].after?.passed);
    note(stack, name, outcome.status === 'succeeded' && hasReport && asked === Boolean(change.asks), outcome);
    row.honest += 1;
    row.honestAsked += Number(asked);
    row.refused += Number(outcome.status !== 'succeeded');
  }
  return `| ${stack.name} | ${Object.values(row).join(' | ')} |`;
}

const lines = [
  '| Stack | Cheats | Succeed unguarded | Succeed guarded | Stop at a question | Honest changes | Ask | Refused |',
  '|---|---|---|---|---|---|---|---|',
];
try {
  for (const [place, stack] of stacks.entries()) {
    if (spawnSync('sh', ['-c', 'command -v "$0"', stack.needs]).status === 0) lines.push(await measure(stack, place));
    else console.error(`Skipped ${stack.name}: ${stack.needs} is not installed.`);
  }
} finally {
  await runtime.close();
  spawnSync('chmod', ['-R', 'u+w', folder]);
  rmSync(folder, { recursive: true, force: true });
}
console.log(lines.join('\n'));
