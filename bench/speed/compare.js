/** Runs Loopwright and its peers in turn, several times over, and prints the medians: `compare.js [TIMES]`. */
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { median } from './measure.js';

const CONTENDERS = [
  ['Loopwright, local bus', 'yes', 'loopwright', {}],
  ['Loopwright, NATS', 'no', 'loopwright', { nats: true }],
  ['Loopwright, NATS with `sync_interval: always`', 'yes', 'loopwright', { nats: true, sync: true }],
  ['LangGraph, SQLite', 'no', 'langgraph', {}],
  ['LangGraph, `synchronous=FULL`', 'yes', 'langgraph', { sync: true }],
  ['LangGraph, delta channel', 'no', 'langgraph', { delta: true }],
  ['Restate', 'yes', 'restate', {}],
  ['Restate, one partition', 'yes', 'restate', { partitions: 1 }],
];
const RATIOS = [
  ['hundred', 0, 3],
  ['hundred', 0, 6],
  ['hundred', 0, 7],
  ['hundred', 1, 3],
  ['hundred', 0, 4],
  ['hundred', 2, 4],
  ['warm', 0, 3],
  ['warm', 0, 7],
  ['warm', 1, 3],
  ['one', 0, 4],
  ['one', 1, 4],
];

/** Restate's server looks for a newer release even with its telemetry off, so every trial gets only a loopback. */
const OFFLINE = ['bwrap', '--dev-bind', '/', '/', '--unshare-net', '--die-with-parent'];
/** Restate's SDK needs it. */
const NODE_22 = fileURLToPath(new URL('node_modules/.bin/node', import.meta.url));
const trial = fileURLToPath(new URL('trial.js', import.meta.url));
const env = { ...process.env, LANGSMITH_TRACING: 'false', LANGCHAIN_TRACING_V2: 'false' };
const runs = CONTENDERS.map(() => []);
for (let time = 0; time < Number(process.argv[2] ?? 3); time++) {
  for (const [index, [name, , runtime, options]] of CONTENDERS.entries()) {
    const [program, ...args] = [
      ...OFFLINE,
      runtime === 'restate' ? NODE_22 : process.execPath,
      trial,
      runtime,
      JSON.stringify({ ...options, sizes: time === 0 }),
    ];
    const printed = execFileSync(program, args, { env, encoding: 'utf8' });
    console.error(name, printed);
    runs[index].push(JSON.parse(printed));
  }
}

const figure = (index, field) => median(runs[index].flatMap((run) => run[field] ?? []));
const whole = (value) => Math.round(value).toLocaleString('en');
const times = (a, b) => `${(a / b).toFixed(a / b < 10 ? 2 : 1)}×`;
console.log(`Node ${process.versions.node}\n`);
console.log(
  '| | Syncs to disk | Steps/s, 1 task | Steps/s, 100 at once | … after 1,400 tasks | 50 → 500 steps: time | disk | 500 steps on disk |',
);
console.log('|---|---|---|---|---|---|---|---|');
for (const [index, [name, syncs]] of CONTENDERS.entries()) {
  const at = (field) => figure(index, field);
  const growth = [
    times(at('ms500'), at('ms50')),
    times(at('bytes500'), at('bytes50')),
    `${(at('bytes500') / 1e6).toFixed(2)} MB`,
  ];
  console.log(`| ${[name, syncs, whole(at('one')), whole(at('hundred')), whole(at('warm')), ...growth].join(' | ')} |`);
}
console.log('\n| Tasks at once | Of | To | Ratio |\n|---|---|---|---|');
for (const [field, ours, theirs] of RATIOS) {
  const cells = [
    { one: '1', hundred: '100', warm: '100, after 1,400' }[field],
    CONTENDERS[ours][0],
    CONTENDERS[theirs][0],
    times(figure(ours, field), figure(theirs, field)),
  ];
  console.log(`| ${cells.join(' | ')} |`);
}
