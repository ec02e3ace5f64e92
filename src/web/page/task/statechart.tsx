/** The loop's statechart, with the path that the task has taken and the state that it is in. */
import { useMemo, useState } from 'preact/hooks';
import type { FlowState } from '../../../runtime/index.ts';
import type { Row, Tone } from '../../api.ts';
import { taskHref, updateQuery } from '../address.ts';
import { count } from '../figures.ts';
import { Button, colourOf } from '../parts/labels.tsx';
import type { TaskView } from './feed.ts';
import { draw } from './layout.ts';

const LATEST_MOVES = 200;

type Move = NonNullable<Row['move']> & { row: Row };

const movesIn = (rows: Row[]): Move[] => rows.flatMap((row) => (row.move ? { ...row.move, row } : []));

/** Of a state in which no role works. */
function toneOf(name: string, kind: FlowState['kind']): Tone {
  if (kind === 'ask') return 'question';
  return name === 'done' ? 'pass' : 'failure';
}

/** With a message chosen, it shows the task as it was then. */
export function Statechart({ head, rows, lanes, chosen, compact = false }: TaskView & { compact?: boolean }) {
  const shape = JSON.stringify(head.states);
  const drawing = useMemo(() => draw(head.states, compact), [shape, compact]);
  const moves = useMemo(() => movesIn(chosen ? rows.slice(0, rows.indexOf(chosen) + 1) : rows), [rows, chosen]);
  if (head.states.length === 0) return <p class="empty">The task has not started.</p>;

  const last = moves.at(-1);
  const { width, height, boxes, arrows } = drawing;
  const isLive = !chosen && head.outcome.status === 'running';
  return (
    <svg
      class={`statechart ${isLive ? 'live' : ''}`}
      viewBox={`0 0 ${width} ${height}`}
      style={{ maxWidth: `${width * (compact ? 1 : 1.4)}px` }}
      role="img"
      aria-label={`Statechart. The state is ${last?.to}.`}
    >
      <defs>
        {['idle', 'taken', 'latest'].map((kind) => (
          <marker
            key={kind}
            id={`tip-${kind}`}
            class={kind}
            viewBox="0 0 8 8"
            refX="7"
            refY="4"
            orient="auto"
            markerUnits="userSpaceOnUse"
            markerWidth="8"
            markerHeight="8"
          >
            <path d="M0,0.5L8,4L0,7.5z" />
          </marker>
        ))}
      </defs>
      {arrows.map(({ from, to, label, path, x, y }) => {
        const times = moves.filter((move) => move.from === from && move.to === to).length;
        const use = times > 0 ? 'taken' : 'idle';
        const kind = last?.from === from && last.to === to ? 'latest' : use;
        return (
          <g key={JSON.stringify([from, to])} class={`edge ${kind}`}>
            <path d={path} marker-end={`url(#tip-${kind})`} />
            {label && (
              <text x={x} y={y}>
                {label}
                {times > 1 && ` ×${count(times)}`}
              </text>
            )}
          </g>
        );
      })}
      {boxes.map(({ name, text, kind, roles: [role], x, y, width, height }, index) => {
        const visited = moves.some(({ to }) => to === name) ? 'visited' : '';
        const standing = last?.to === name ? 'current' : visited;
        const colour = role ? colourOf(lanes, role) : `tone-${toneOf(name, kind)}`;
        return (
          <g key={name} class={`state ${standing} ${colour}`} transform={`translate(${x - width / 2},${y})`}>
            <title>{name}</title>
            {index === 0 && <path class="initial" d="M-18,0a3.500,3.500 0 1 0 0,-.01M-11,0H0" />}
            <rect y={-height / 2} width={width} height={height} rx={kind === 'end' ? height / 2 : 7} />
            <circle cx="14" r="3.500" />
            <text x={width / 2 + 6}>{text}</text>
          </g>
        );
      })}
    </svg>
  );
}

export function StatechartView(view: TaskView) {
  const { rows, chosen, head } = view;
  const [limit, setLimit] = useState(LATEST_MOVES);
  const moves = useMemo(() => movesIn(rows), [rows]);
  const skipped = Math.max(0, moves.length - limit);
  return (
    <div class="split">
      <div class="canvas">
        <Statechart {...view} />
        {chosen && (
          <p>
            As it was at <a href={taskHref(head.outcome.task_id, { at: chosen.id })}>{chosen.id}</a>.{' '}
            <Button class="more" onClick={() => updateQuery({ at: undefined })} text="Show it now" />
          </p>
        )}
      </div>
      <aside class="panel scrolls" aria-label="Path taken">
        <h2>Path taken</h2>
        {skipped > 0 && <Button class="more" onClick={() => setLimit(limit * 4)} text="Show earlier moves" />}
        <ol class="path" start={skipped + 1}>
          {moves.slice(skipped).map(({ row, to, event }) => (
            <li key={row.id}>
              <button type="button" aria-pressed={row === chosen} onClick={() => updateQuery({ at: row.id })}>
                <b>{to}</b>
                <small>{row.text || event}</small>
              </button>
            </li>
          ))}
        </ol>
      </aside>
    </div>
  );
}
