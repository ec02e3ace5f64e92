/** The timeline: the overview and the list of messages, with the chosen one beside them. */
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { updateQuery } from '../../address.ts';
import { count, plural } from '../../figures.ts';
import { useKeys } from '../../keys.ts';
import { colourOf } from '../../parts/labels.tsx';
import { useSize } from '../../parts/size.ts';
import type { TaskView } from '../feed.ts';
import { Statechart } from '../statechart.tsx';
import { Inspector } from './inspector.tsx';
import { Messages, ROW_HEIGHT } from './messages.tsx';
import { Overview } from './overview.tsx';
import { isShown, isTrouble, plot } from './plot.ts';
import { Summary } from './summary.tsx';

const SHOWS = { '': 'Steps', trouble: 'Trouble', all: 'Everything' };

export function Timeline(view: TaskView) {
  const { rows, lanes, chosen, head, writing } = view;
  const [typed, setTyped] = useState('');
  const [show, setShow] = useState('');
  const [top, setTop] = useState(0);
  const filter = useMemo(() => ({ text: typed.trim().toLowerCase(), show }), [typed, show]);
  const kept = chosen && !isShown(chosen, filter) ? chosen : undefined;
  const plotted = useMemo(() => plot(rows, lanes, filter, kept), [rows, lanes, filter, kept]);
  const { points } = plotted;
  const index = useMemo(() => points.findIndex(({ row }) => row === chosen), [points, chosen]);
  const troubles = useMemo(() => rows.filter(isTrouble).length, [rows]);

  const scroller = useRef<HTMLDivElement>(null);
  const { height } = useSize(scroller);
  const isFollowing = useRef(['running', 'waiting', 'queued'].includes(head.outcome.status));
  const inView = { first: top / ROW_HEIGHT, last: Math.min(points.length, (top + height) / ROW_HEIGHT) };

  function onScroll(): void {
    const { scrollTop = 0, scrollHeight = 0, clientHeight = 0 } = scroller.current ?? {};
    isFollowing.current = scrollTop + clientHeight >= scrollHeight - ROW_HEIGHT;
    setTop(scrollTop);
  }

  useLayoutEffect(() => {
    if (isFollowing.current && !chosen) scroller.current?.scrollTo({ top: points.length * ROW_HEIGHT });
  }, [rows, height]);

  // A near row is brought just into view, and a far one to the middle.
  useLayoutEffect(() => {
    const list = scroller.current;
    if (!list || index < 0 || height === 0) return;
    const offset = index * ROW_HEIGHT - list.scrollTop;
    const beyond = offset < 0 ? offset : Math.max(0, offset + ROW_HEIGHT - height);
    list.scrollTop += Math.abs(beyond) > 2 * ROW_HEIGHT ? offset - height / 2 : beyond;
  }, [index, height]);

  const choose = (to: number) => updateQuery({ at: points[Math.max(0, Math.min(points.length - 1, to))]?.row.id });
  const move = (by: number) => () => choose(index < 0 ? Math.ceil(inView.first) : index + by);
  const seek = (found: number) => found >= 0 && choose(found);
  const page = Math.floor(height / ROW_HEIGHT);
  useKeys({
    j: move(1),
    k: move(-1),
    ArrowDown: move(1),
    ArrowUp: move(-1),
    PageDown: move(page),
    PageUp: move(-page),
    Home: () => choose(0),
    End: () => choose(points.length),
    n: () => seek(points.findIndex(({ row }, at) => at > index && isTrouble(row))),
    p: () => seek(points.findLastIndex(({ row }, at) => (index < 0 || at < index) && isTrouble(row))),
    Escape: () => updateQuery({ at: undefined }),
  });

  const shared = { plot: plotted, lanes, chosen: index, inView, onChoose: choose };
  return (
    <div class="timeline">
      <Overview {...shared} />
      <div class="inset">
        <Statechart {...view} compact />
      </div>
      <div class="list">
        <div class="filters">
          <div class="chips">
            {Object.entries(SHOWS).map(([name, label]) => (
              <button key={name} type="button" aria-pressed={show === name} onClick={() => setShow(name)}>
                {label} {name === 'trouble' && troubles > 0 && <b class="badge">{count(troubles)}</b>}
              </button>
            ))}
          </div>
          <small>
            {points.length < rows.length && `${count(points.length)} of `}
            {plural(rows.length, 'message')}
          </small>
          <input
            type="search"
            aria-label="Search the rows"
            placeholder="Search"
            onInput={(e) => setTyped(e.currentTarget.value)}
          />
        </div>
        <Messages {...shared} scroller={scroller} onScroll={onScroll} />
        {writing && (
          <p class={`writing ${colourOf(lanes, writing.role)}`}>
            <span class="role">{writing.role}</span>
            <span>{writing.text}</span>
          </p>
        )}
      </div>
      {chosen ? <Inspector {...view} chosen={chosen} /> : <Summary {...view} />}
    </div>
  );
}
