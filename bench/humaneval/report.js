/** Prints the figures of a run: node bench/humaneval/report.js FOLDER */
import { join } from 'node:path';
import { readLines } from './samples.js';

const Z = 1.96;
const TITLES = {
  once: 'One try',
  resampling: 'Resampling',
  review: 'Review with findings',
  attempts: 'Two attempts with review',
};

// Easy tasks finish first, so only the unbroken start of the fixed order counts.
const rows = readLines(join(process.argv[2], 'results.jsonl'))
  .sort((a, b) => a.place - b.place)
  .filter(({ place }, index) => place === index);

/** With its 95% Wilson interval. */
function share(hits, of) {
  if (of === 0) return '0 of 0';
  const spread = Z * Math.sqrt((hits * (of - hits)) / of + Z ** 2 / 4);
  const [low, high] = [-spread, spread].map((side) => Math.round((100 * (hits + Z ** 2 / 2 + side)) / (of + Z ** 2)));
  return `${hits} of ${of}, ${Math.round((100 * hits) / of)}% (${Math.abs(low)}–${high}%)`;
}

/** The exact two-sided sign test. */
function pValue(wins, losses) {
  let [term, sum] = [0.5 ** (wins + losses), 0];
  for (let k = 0; k <= Math.min(wins, losses); k++) [sum, term] = [sum + term, (term * (wins + losses - k)) / (k + 1)];
  return Math.min(1, 2 * sum).toFixed(2);
}

console.log(
  '| | Pass the hidden tests | False "done" | Model calls | Won and lost against resampling |\n|---|---|---|---|---|',
);
for (const [name, title] of Object.entries(TITLES)) {
  const own = rows.map((row) => row[name]);
  const done = own.filter(({ status }) => status === 'succeeded');
  const beats = (a, b) => rows.filter((row) => row[a].correct && !row[b].correct).length;
  const [wins, losses] = [beats(name, 'resampling'), beats('resampling', name)];
  const cells = [
    title,
    share(own.filter(({ correct }) => correct).length, own.length),
    share(done.filter(({ correct }) => !correct).length, done.length),
    own.reduce((sum, { calls }) => sum + calls, 0),
    name === 'resampling' ? '' : `${wins} and ${losses} (p = ${pValue(wins, losses)})`,
  ];
  console.log(`| ${cells.join(' | ')} |`);
}
