/** `npm run chaos`: real processes under faults. Prints the table of docs/benchmarks/chaos.md, and exits 1 on a breach. */
import { randomInt } from 'node:crypto';
import { InvalidArgumentError, Option, program } from 'commander';
import { FAULTS } from './faults.js';
import { RESUME_MARGIN_MS, runTrial } from './trial.js';

const TOPOLOGIES = { one: { title: 'One server', replicas: 1 }, cluster: { title: 'Three servers', replicas: 3 } };

const seconds = (ms) => `${(ms / 1000).toFixed(1)} s`;
const none = (title, pick) => ({ title: `**${title}**`, value: (trial) => pick(trial).length, breaches: pick });

/** A row with `breaches` is a promise, which holds if there are none. */
const ROWS = [
  { title: 'nats-server', value: ({ version }) => version },
  { title: 'Tasks', value: ({ tasks }) => tasks },
  { title: 'Faults', value: ({ struck }) => struck.length },
  ...FAULTS.map((kind) => ({
    title: `… ${kind.name}`,
    value: ({ struck }) => struck.filter(({ fault }) => fault === kind).length,
  })),
  { title: 'Assignments taken over', value: ({ claims }) => claims },
  none('Tasks lost, hung, failed or ended twice', ({ lost }) => lost),
  none('External effects repeated', ({ repeated }) => repeated),
  none('External effects left out without asking', ({ skipped }) => skipped),
  none('Journaled model calls paid again', ({ calls }) => calls.again),
  none('Processes that ended by themselves', ({ crashes }) => crashes),
  { title: 'Model calls journaled', value: ({ journaled }) => journaled },
  { title: 'Model calls cut off before their record, and made again', value: ({ calls }) => calls.cutOff.length },
  { title: 'Model calls sent by a replaced worker as it woke', value: ({ calls }) => calls.stalled.length },
  { title: 'Unknown outcomes asked', value: ({ asked }) => asked },
  { title: '… settled by the late result', value: ({ settledLate }) => settledLate },
  { title: 'Mismatches asked', value: ({ mismatches }) => mismatches },
  {
    title: "**Longest time to resume after a worker's death**",
    value: ({ resumeMs, leaseMs }) =>
      `${seconds(Math.max(...resumeMs))} (${resumeMs.length} assignments, lease ${seconds(leaseMs)})`,
    breaches: ({ resumeMs, leaseMs }) =>
      resumeMs.length === 0 ? ['not measured'] : resumeMs.filter((ms) => ms > leaseMs + RESUME_MARGIN_MS).map(seconds),
  },
];

function count(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number, 1 or more.');
  return Number(text);
}

const { topology, ...options } = program
  .name('npm run chaos --')
  .addOption(new Option('--topology <name>', 'only this one').choices(Object.keys(TOPOLOGIES)))
  .option('--tasks <n>', 'for each topology', count, 1000)
  .option('--faults <n>', 'for each topology', count, 100)
  .option('--seed <n>', 'fixes the order and length of the faults', count, randomInt(1, 1e6))
  .parse()
  .opts();

// An exit, unlike the signal's default, ends the servers and workers too, frozen ones included.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(130));

const trials = [];
for (const { title, replicas } of topology ? [TOPOLOGIES[topology]] : Object.values(TOPOLOGIES)) {
  const say = (text) => console.error(`${title}: ${text}`);
  const trial = await runTrial({ ...options, replicas, say });
  say(`Done in ${trial.seconds} s.`);
  trials.push({ title, ...trial });
}

const line = (cells) => console.log(`| ${cells.join(' | ')} |`);
line([`Seed ${options.seed}`, ...trials.map(({ title }) => title)]);
line(['---', ...trials.map(() => '---')]);
for (const { title, value } of ROWS) line([title, ...trials.map(value)]);

const broken = trials.flatMap((trial) =>
  ROWS.filter(({ breaches }) => breaches?.(trial).length).map(
    ({ title, breaches }) => `${trial.title}: ${title}: ${breaches(trial).slice(0, 10).join(', ')}`,
  ),
);
for (const breach of broken) console.error(breach);
process.exit(broken.length > 0 ? 1 : 0);
