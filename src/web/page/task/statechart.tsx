/** The loop's statechart, with the path that the task has taken and the state that it is in. */
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { FlowState } from '../../../runtime/index.ts';
import type { Row, Tone } from '../../api.ts';
import { hrefWith, updateQuery } from '../address.ts';
import { count } from '../figures.ts';
import { Button, colourOf } from '../parts/labels.tsx';
import { useSize } from '../parts/size.ts';
import { AttemptSelect } from './attempts.tsx';
import type { TaskView } from './feed.ts';
import { type Drawing, draw } from './layout.ts';

const LATEST_MOVES = 200;
/** By itself a chart is never made smaller than can be read. It scrolls instead. */
const SCALE = { readable: 0.9, largest: 1.4 };
const ZOOM = { least: 0.25, most: 4, step: 1.25 };
/** The ways to draw it. The first that fits is used, or else the one that comes closest. */
const STYLES = { inset: ['compact'], full: ['across', 'down'] } as const;
/** Around the chart, in pixels. */
const PADDING = 24;

type Move = NonNullable<Row['move']> & { row: Row };

/** Each of `loop.attempts` takes a path of its own. */
const attemptShown = ({ chosen, query, head }: TaskView) =>
  chosen?.attempt ?? (Number(query.get('attempt')) || head.outcome.attempt);

const movesIn = (rows: Row[], attempt: number | undefined): Move[] =>
  rows.flatMap((row) => (row.move && row.attempt === attempt ? { ...row.move, row } : []));

/** Of a state in which no role works. */
function toneOf(name: string, kind: FlowState['kind']): Tone {
  if (kind !== 'end') return 'question';
  return name === 'done' ? 'pass' : 'failure';
}

interface PictureProps extends TaskView {
  drawing: Drawing;
  moves: Move[];
  scale: number;
}

function Picture({ head, lanes, chosen, drawing, moves, scale }: PictureProps) {
  const last = moves.at(-1);
  const { width, height, boxes, arrows } = drawing;
  const isLive = !chosen && head.outcome.status === 'running';
  return (
    <svg
      class={`statechart ${isLive ? 'live' : ''}`}
      viewBox={`0 0 ${width} ${height}`}
      width={width * scale}
      height={height * scale}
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

function Zoom({ scale, whole }: { scale: number; whole: number }) {
  const to = (wanted: number) => () =>
    updateQuery({ zoom: String(Math.round(100 * Math.max(ZOOM.least, Math.min(ZOOM.most, wanted)))) });
  return (
    <div class="zoom">
      <Button aria-label="Zoom out" onClick={to(scale / ZOOM.step)} text="−" />
      <Button aria-label="Zoom in" onClick={to(scale * ZOOM.step)} text="+" />
      <Button onClick={to(whole)} text="Fit" />
    </div>
  );
}

/** With a message chosen, it shows the task as it was then. The current state is kept in view. */
export function Statechart({ compact = false, ...view }: TaskView & { compact?: boolean }) {
  const { head, rows, chosen, query } = view;
  const frame = useRef<HTMLDivElement>(null);
  const room = useSize(frame);
  const drawings = useMemo(
    () => (head.states.length === 0 ? [] : STYLES[compact ? 'inset' : 'full'].map((style) => draw(head.states, style))),
    [JSON.stringify(head.states), compact],
  );
  const attempt = attemptShown(view);
  const moves = useMemo(
    () => movesIn(chosen ? rows.slice(0, rows.indexOf(chosen) + 1) : rows, attempt),
    [rows, chosen, attempt],
  );

  const fitOf = ({ width, height }: Drawing) =>
    Math.min((room.width - PADDING) / width, (room.height - PADDING) / height, compact ? 1 : SCALE.largest);
  const drawing = drawings.find((each) => fitOf(each) >= 1) ?? drawings.toSorted((a, b) => fitOf(b) - fitOf(a))[0];
  const whole = drawing ? fitOf(drawing) : 1;
  const zoom = compact ? 0 : Math.min(ZOOM.most, Number(query.get('zoom')) / 100);
  const scale = zoom >= ZOOM.least ? zoom : Math.max(SCALE.readable, whole);

  const current = drawing?.boxes.find(({ name }) => name === moves.at(-1)?.to);
  useLayoutEffect(() => {
    if (!current) return;
    frame.current?.firstElementChild?.scrollTo(current.x * scale - room.width / 2, current.y * scale - room.height / 2);
  }, [current, scale]);

  return (
    <div class="chart" ref={frame}>
      <div class="scrolls">
        {drawing ? (
          <Picture {...view} {...{ drawing, moves, scale }} />
        ) : (
          <p class="empty">The task has not started.</p>
        )}
      </div>
      {drawing && !compact && <Zoom scale={scale} whole={whole} />}
    </div>
  );
}

export function StatechartView(view: TaskView) {
  const { rows, chosen } = view;
  const [limit, setLimit] = useState(LATEST_MOVES);
  const attempt = attemptShown(view);
  const moves = useMemo(() => movesIn(rows, attempt), [rows, attempt]);
  const skipped = Math.max(0, moves.length - limit);
  return (
    <div class="split">
      <div class="canvas">
        <Statechart {...view} />
        {chosen && (
          <p>
            As it was at <a href={hrefWith({ view: undefined })}>{chosen.id}</a>.{' '}
            <Button class="more" onClick={() => updateQuery({ at: undefined })} text="Show it now" />
          </p>
        )}
      </div>
      <aside class="panel scrolls" aria-label="Path taken">
        <h2>Path taken</h2>
        <AttemptSelect rows={rows} chosen={attempt} />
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
