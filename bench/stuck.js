/**
 * Replays recorded runs through the stuck detectors, beside three simple rules.
 * Usage: node bench/stuck.js DATA_FOLDER. The method is in docs/benchmarks/stuck.md.
 */
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { detectStuckRound, NO_ROUNDS } from '../dist/actors/stuck/rounds.js';
import { detectStuckStep, NO_STEPS } from '../dist/actors/stuck/steps.js';

const TOOL_RUNS = [
  'react/fever',
  'react/webshop',
  'agents-study/autocoderover',
  'agents-study/repairagent',
  'agentrx/tau-retail',
];
const REVIEW_RUNS = 'ldb/review-rounds';

/** A long observation was stored cut, with a digest of the whole. */
const observed = (step) => [step.observation, step.observation_sha1].filter(Boolean).join('\n');

/** A rule takes a run's steps, and gives the index of the one at which it fires, or -1. */
const detector = (start, watchOne, inputOf) => (steps) => {
  let watch = start;
  return steps.findIndex((step) => {
    const reading = watchOne(watch, inputOf(step));
    watch = reading.watch;
    return reading.stuck !== undefined;
  });
};

const identical = (times, within) => (steps) => {
  const keys = steps.map((step) => JSON.stringify([step.tool, step.args, observed(step)]));
  const lately = (index) => keys.slice(Math.max(0, index + 1 - within), index + 1);
  return keys.findIndex((key, index) => lately(index).filter((other) => other === key).length >= times);
};

const SIMPLE_RULES = {
  'Same 3 times in the last 10': identical(3, 10),
  'Same 3 times in a row': identical(3, 3),
  'Same twice in a row': identical(2, 2),
};

// The records hold no status, so every result is given as a success.
const onSteps = detector(NO_STEPS, detectStuckStep, (step) => ({
  tool: step.tool,
  args: step.args,
  result: { status: 'success', data: observed(step), error_message: null },
  polls: false,
}));

const onRounds = detector(NO_ROUNDS, detectStuckRound, (step) => ({
  output: step.args.code,
  tree: undefined,
  findings: [observed(step)],
}));

const percent = (part, whole) => `${((100 * part) / whole).toFixed(1)}%`;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function score(runs, rule) {
  // A rule never sees the last step, which can reveal the outcome and leaves nothing to save.
  const stepsSaved = ({ steps }) => {
    const index = rule(steps.slice(0, -1));
    return index < 0 ? 0 : steps.length - 1 - index;
  };
  const successes = runs.filter((run) => run.outcome === 'success');
  const failures = runs.filter((run) => run.outcome !== 'success');
  const flagged = successes.filter((run) => stepsSaved(run) > 0).length;
  const saved = percent(sum(failures.map(stepsSaved)), sum(failures.map((run) => run.steps.length)));
  return `${saved} at ${flagged}/${successes.length} (${percent(flagged, successes.length)})`;
}

function report(title, sets, product) {
  const rules = { Loopwright: product, ...SIMPLE_RULES };
  const row = (cells) => console.log(`| ${cells.join(' | ')} |`);
  const head = [title, 'Runs', ...Object.keys(rules)];
  row(head);
  row(head.map(() => '---'));
  for (const [name, runs] of [...sets, ['All', sets.flatMap(([, runs]) => runs)]]) {
    row([name, runs.length, ...Object.values(rules).map((rule) => score(runs, rule))]);
  }
  console.log();
}

const folder = process.argv[2];
const pathOf = (name) => join(folder, `${name}.jsonl`);
const load = (name) => readFileSync(pathOf(name), 'utf8').trim().split('\n').map(JSON.parse);
const missing = [...TOOL_RUNS, REVIEW_RUNS].filter((name) => !folder || !existsSync(pathOf(name)));

if (missing.length > 0) {
  console.log(`Skipped: give a data folder that holds ${missing.map((name) => `${name}.jsonl`).join(', ')}.`);
} else {
  console.log("Each cell: failed runs' steps saved, at successful runs flagged.\n");
  const toolSets = TOOL_RUNS.map((name) => [name, load(name)]);
  report('Tool runs', toolSets, onSteps);
  const reviews = load(REVIEW_RUNS);
  const models = [...new Set(reviews.map((run) => run.labels.model))];
  const reviewSets = models.map((model) => [`ldb, ${model}`, reviews.filter((run) => run.labels.model === model)]);
  report('Review rounds', reviewSets, onRounds);
}
