/** The messages, one a row, beside their lanes and arrows. Only the rows in view exist in the document. */
import type { RefObject } from 'preact';
import { elapsed, short } from '../../figures.ts';
import { colourOf } from '../../parts/labels.tsx';
import { classesOf, Mark } from './mark.tsx';
import type { PlotProps } from './plot.ts';

/** As `.message` in the styles. */
export const ROW_HEIGHT = 30;
const SPARE_ROWS = 12;
const GUTTER = { inset: 16, lane: 17, widest: 170 };

interface Props extends PlotProps {
  scroller: RefObject<HTMLDivElement | null>;
  onScroll(): void;
}

export function Messages({ plot: { points, spans }, lanes, chosen, inView, scroller, onScroll, onChoose }: Props) {
  const first = Math.max(0, Math.floor(inView.first) - SPARE_ROWS);
  const shown = points.slice(first, Math.ceil(inView.last) + SPARE_ROWS);
  const pitch = Math.min(GUTTER.lane, GUTTER.widest / lanes.length);
  const width = 2 * GUTTER.inset + (lanes.length - 1) * pitch;
  const height = shown.length * ROW_HEIGHT;
  const x = (lane: number) => GUTTER.inset + lane * pitch;
  const y = (index: number) => Math.max(-ROW_HEIGHT, Math.min(height + ROW_HEIGHT, (index - first + 0.5) * ROW_HEIGHT));

  function arrow(cause: number, index: number, lane: number): string {
    const [from, to] = [x(points[cause]?.lane ?? 0), x(lane)];
    const side = Math.sign(to - from);
    return `M${from},${y(cause)}V${y(index) - 9}q0,9 ${side * Math.min(9, pitch / 2)},9H${to - side * 6}`;
  }

  return (
    <div
      class="messages"
      ref={scroller}
      onScroll={onScroll}
      role="listbox"
      tabIndex={0}
      aria-label="Messages"
      aria-activedescendant={chosen >= 0 ? `row-${chosen}` : undefined}
    >
      {points.length === 0 && <p class="empty">No message matches.</p>}
      <div style={{ height: `${points.length * ROW_HEIGHT}px`, paddingTop: `${first * ROW_HEIGHT}px` }}>
        <svg class="gutter" width={width} height={height} aria-hidden="true">
          <path class="rails" d={lanes.map((_, lane) => `M${x(lane)},0V${height}`).join('')} />
          {spans
            .filter((span) => span.last >= first && span.first < first + shown.length)
            .map((span) => (
              <path
                key={span.first}
                class={`stretch ${colourOf(lanes, lanes[span.lane] ?? '')}`}
                d={`M${x(span.lane)},${y(span.first)}V${y(span.last)}`}
              />
            ))}
          {shown.flatMap(({ causes, lane }, offset) =>
            [...new Set(causes.map((cause) => arrow(cause, first + offset, lane)))].map((path) => (
              <path key={`${offset} ${path}`} class="arrow" d={path} marker-end="url(#tip)" />
            )),
          )}
          {shown.map(({ row, lane }, offset) => (
            <Mark key={row.id} row={row} lanes={lanes} x={x(lane)} y={y(first + offset)} radius={3.5} />
          ))}
        </svg>
        {shown.map(({ row }, offset) => (
          // biome-ignore lint/a11y/useFocusableInteractive lint/a11y/useKeyWithClickEvents: the list has the focus and the keys
          <div
            key={row.id}
            id={`row-${first + offset}`}
            class={`message ${classesOf(row, lanes)}`}
            style={{ paddingLeft: `${width}px` }}
            role="option"
            aria-selected={first + offset === chosen}
            aria-posinset={first + offset + 1}
            aria-setsize={points.length}
            onClick={() => onChoose(first + offset)}
          >
            <span class="who">{row.lane}</span>
            {row.attempt !== undefined && row.type !== 'attempt' && (
              <span class="tag" title={`Attempt ${row.attempt}`}>
                #{row.attempt}
              </span>
            )}
            {row.item && row.type !== 'assignment' && <span class="tag item">{row.item}</span>}
            {(row.tone === 'retry' || row.tone === 'reflection') && <span class="tag">{row.tone}</span>}
            <b>
              {row.type === 'observation' && '↳'} {row.title}
            </b>
            <span class="gist">{row.text}</span>
            <small>
              {[row.tokens && `${short(row.tokens)} tok`, row.duration_ms && elapsed(row.duration_ms)]
                .filter(Boolean)
                .join(' · ')}
            </small>
            <small class="id">{row.id}</small>
          </div>
        ))}
      </div>
    </div>
  );
}
