/** Writes docs/statecharts.md from the machines themselves. Usage: npm run build && node scripts/diagrams.js */
import { writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { agentMachine } from '../dist/actors/agent/machine.js';
import { supervisorMachine } from '../dist/actors/supervisor/machine.js';

/** These are in nearly every row, and say nothing of the logic. */
const ROUTINE = ['receive', 'setTimer', 'stopClock', 'isLatest'];
const telling = (names) => names.filter((name) => name && !ROUTINE.includes(name));

function guardText(guard) {
  if (!guard?.guards) return telling([guard]).join();
  return telling(guard.guards).join(guard.name === 'or' ? ' or ' : ' and ');
}

function rowsOf(state, { always = [], on = {} }) {
  const listed = [['', always], ...Object.entries(on)];
  return listed.flatMap(([event, rows]) =>
    [rows].flat().map((row) => {
      const { guard, actions = [], target = state } = typeof row === 'string' ? { target: row } : row;
      return { state, event, guard: guardText(guard), actions: telling([actions].flat()).join(', '), target };
    }),
  );
}

function diagram({ config }) {
  const rows = Object.entries(config.states).flatMap(([state, node]) => rowsOf(state, node));
  const edges = new Map();
  for (const { state, event, guard, target } of rows.filter((row) => row.state !== row.target)) {
    const edge = `${state} --> ${target}`;
    edges.set(edge, new Set(edges.get(edge)).add(event || guard || 'otherwise'));
  }
  const arrows = [...edges].map(([edge, labels]) => `  ${edge}: ${[...labels].join(', ')}`);
  const table = rows
    .filter(({ event }) => !event)
    .map(({ state, guard, actions, target }) => `| ${[state, guard || 'otherwise', actions, target].join(' | ')} |`);
  return [
    ['```mermaid', 'stateDiagram-v2', `  [*] --> ${config.initial}`, ...arrows, '```'].join('\n'),
    ['| In | If | Do | Go to |', '| --- | --- | --- | --- |', ...table].join('\n'),
  ].join('\n\n');
}

export const PAGE = `# The statecharts

\`node scripts/diagrams.js\` writes this page from the machines. A state with rows in a table is passed through at once:
the first row whose condition holds is taken. \`loopwright check\` draws the flow of your own loop.

## The supervisor

From [\`supervisor/machine.ts\`](../src/actors/supervisor/machine.ts). \`prune\` leads from any state to \`pruned\`.

${diagram(supervisorMachine)}

## An agent

From [\`agent/machine.ts\`](../src/actors/agent/machine.ts).

${diagram(agentMachine)}
`;

export const PATH = fileURLToPath(new URL('../docs/statecharts.md', import.meta.url));

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(PATH, PAGE);
