/** The whole task at a glance: a lane per role, with its messages in order from left to right. */
import { useMemo, useRef } from 'preact/hooks';
import { colourOf } from '../../parts/labels.tsx';
import { useSize } from '../../parts/size.ts';
import { Mark } from './mark.tsx';
import type { Plot, PlotProps } from './plot.ts';

const [AXIS, INSET, BAR] = [22, 12, 12];
const LANE = { least: 14, most: 30 };
/** In pixels between messages: any closer, and plain marks and arrows would only be noise. */
const MIN_GAP_PX = 2.5;
const ROUND_LABEL = 64;

interface Scale {
  x(index: number): number;
  y(lane: number): number;
  gap: number;
  height: number;
}

/** Of the items that fall on one spot, the first. So the drawing's size follows the screen's and not the task's. */
function onePerSpot<Item>(items: Item[], spotOf: (item: Item) => string): Item[] {
  const taken = new Set<string>();
  return items.filter((item) => taken.size < taken.add(spotOf(item)).size);
}

function shapes({ points, spans }: Plot, lanes: string[], { x, y, gap, height }: Scale) {
  const placed = points.map((point, index) => ({ ...point, index }));
  const starts = placed.filter(({ row, index }) => row.round !== points[index - 1]?.row.round);
  let labelled = Number.NEGATIVE_INFINITY;
  const rounds = starts.filter(({ index }) => {
    const fits = starts.length > 1 && x(index) - labelled >= ROUND_LABEL;
    if (fits) labelled = x(index);
    return fits;
  });
  const marks = onePerSpot(
    placed.filter(({ row, lane }) => row.tone || gap >= MIN_GAP_PX || lane < 2),
    ({ row, lane, index }) => `${lane} ${row.tone} ${Math.round(x(index) / (row.tone ? 6 : 2))}`,
  ).sort((a, b) => Number(a.row.tone !== undefined) - Number(b.row.tone !== undefined));
  const arrows = (gap < MIN_GAP_PX ? [] : placed).flatMap(({ causes, lane, index }) =>
    causes.map((cause) => {
      const [from, to] = [y(points[cause]?.lane ?? 0), y(lane)];
      const end = to + Math.sign(from - to) * (BAR / 2 + 1);
      const bend = Math.max(x(cause), x(index) - 14);
      return `M${x(cause)},${from}H${bend}Q${x(index)},${from} ${x(index)},${from + Math.sign(to - from) * 10}V${end}`;
    }),
  );
  const padding = Math.min(BAR / 2, gap / 2 + 1);
  return (
    <g>
      {rounds.map(({ row, index }) => (
        <g key={index} class="round" transform={`translate(${Math.max(0, x(index) - gap / 2)})`}>
          {index > 0 && <path d={`M0,4V${height}`} />}
          <text x="6" y="14">
            Round {row.round}
          </text>
        </g>
      ))}
      {arrows.map((path) => (
        <path key={path} class="arrow" d={path} marker-end="url(#tip)" />
      ))}
      {onePerSpot(spans, ({ lane, first, last }) => `${lane} ${x(first) >> 1} ${x(last) >> 1}`).map(
        ({ lane, first, last }) => (
          <rect
            key={first}
            class={`span ${colourOf(lanes, lanes[lane] ?? '')}`}
            x={x(first) - padding}
            y={y(lane) - BAR / 2}
            width={x(last) - x(first) + 2 * padding}
            height={BAR}
            rx={padding}
          />
        ),
      )}
      {marks.map(({ row, lane, index }) => (
        <Mark key={row.id} row={row} lanes={lanes} x={x(index)} y={y(lane)} radius={Math.min(2.5, 1 + gap / 5)} />
      ))}
    </g>
  );
}

export function Overview({ plot, lanes, chosen, inView, onChoose }: PlotProps) {
  const frame = useRef<HTMLDivElement>(null);
  const track = useRef<HTMLDivElement>(null);
  const [{ height: room }, { width }] = [useSize(frame), useSize(track)];
  const laneHeight = Math.max(LANE.least, Math.min(LANE.most, Math.floor((room - AXIS - 6) / lanes.length)));
  const height = AXIS + lanes.length * laneHeight;
  const total = plot.points.length;
  const gap = Math.min(36, Math.max(0, width - 2 * INSET) / Math.max(1, total));
  const x = (index: number) => INSET + (index + 0.5) * gap;
  const y = (lane: number) => AXIS + (lane + 0.5) * laneHeight;
  const drawn = useMemo(() => shapes(plot, lanes, { x, y, gap, height }), [plot, lanes, gap, laneHeight]);

  function scrub({ buttons, clientX }: PointerEvent): void {
    const left = track.current?.getBoundingClientRect().left ?? 0;
    if (buttons === 1) onChoose(Math.floor((clientX - left - INSET) / gap));
  }

  return (
    <div class="overview" ref={frame}>
      <ul aria-label="Lanes" style={{ paddingTop: `${AXIS}px` }}>
        {lanes.map((lane) => (
          <li key={lane} class={`role ${colourOf(lanes, lane)}`} style={{ lineHeight: `${laneHeight}px` }}>
            {lane}
          </li>
        ))}
      </ul>
      <div class="track" ref={track} onPointerDown={scrub} onPointerMove={scrub}>
        <div
          class="in-view"
          style={{ translate: `${x(inView.first - 0.5)}px`, width: `${(inView.last - inView.first) * gap}px` }}
        />
        <svg width={width} height={height} aria-hidden="true">
          <marker id="tip" viewBox="0 0 6 6" refX="5" refY="3" orient="auto" markerWidth="5" markerHeight="5">
            <path d="M0,0L6,3L0,6z" />
          </marker>
          <path class="rails" d={lanes.map((_, lane) => `M0,${y(lane)}H${width}`).join('')} />
          {drawn}
        </svg>
        {chosen >= 0 && <div class="cursor" style={{ translate: `${x(chosen)}px` }} />}
      </div>
    </div>
  );
}
