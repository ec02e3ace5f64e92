/** The timeline: the overview and the list of messages, with the chosen one beside them. */
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { updateQuery } from '../../address.ts';
import { count, plural } from '../../figures.ts';
import { useKeys } from '../../keys.ts';
import { Button, Chips, colourOf } from '../../parts/labels.tsx';
import { useSize } from '../../parts/size.ts';
import { AttemptSelect } from '../attempts.tsx';
import type { TaskView } from '../feed.ts';
import { Statechart } from '../statechart.tsx';
import { useFollow } from './follow.ts';
import { Inspector } from './inspector.tsx';
import { Messages, ROW_HEIGHT } from './messages.tsx';
import { Overview } from './overview.tsx';
import { isTrouble, matcher, plot } from './plot.ts';
import { Summary } from './summary.tsx';

export function Timeline(view: TaskView) {
  const { rows, lanes, chosen, head, writing, query } = view;
  const { q = '', show = '' } = Object.fromEntries(query);
  const attempt = Number(query.get('attempt')) || undefined;
  const [top, setTop] = useState(0);
  const isShown = useMemo(
    () => matcher(rows, { words: q.toLowerCase().match(/\S+/g) ?? [], show, attempt }),
    [rows, q, show, attempt],
  );
  const kept = chosen && !isShown(chosen) ? chosen : undefined;
  const plotted = useMemo(() => plot(rows, lanes, isShown, kept), [rows, lanes, isShown, kept]);
  const { points } = plotted;
  const index = useMemo(() => points.findIndex(({ row }) => row === chosen), [points, chosen]);
  const troubles = useMemo(() => rows.filter(isTrouble).length, [rows]);

  const scroller = useRef<HTMLDivElement>(null);
  const { height } = useSize(scroller);
  const isLive = !head.hasEnded;
  const follow = useFollow(scroller, isLive, chosen !== undefined);
  const inView = { first: top / ROW_HEIGHT, last: Math.min(points.length, (top + height) / ROW_HEIGHT) };

  function onScroll(): void {
    follow.onScroll();
    setTop(scroller.current?.scrollTop ?? 0);
  }

  function resumeFollowing(): void {
    updateQuery({ at: undefined });
    follow.resume();
  }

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
          <Chips
            choices={{
              '': 'Steps',
              trouble: <>Trouble {troubles > 0 && <b class="badge">{count(troubles)}</b>}</>,
              all: 'Everything',
            }}
            chosen={show}
            onChoose={(name) => updateQuery({ show: name })}
          />
          <small>
            {points.length < rows.length && `${count(points.length)} of `}
            {plural(rows.length, 'message')}
          </small>
          <AttemptSelect rows={rows} chosen={attempt} any />
          <input
            type="search"
            aria-label="Search the rows"
            placeholder="Search"
            value={q}
            onInput={(e) => updateQuery({ q: e.currentTarget.value })}
          />
        </div>
        <Messages {...shared} scroller={scroller} onScroll={onScroll} />
        {isLive && (
          <div class="live-bar">
            {writing && (
              <p class={`writing ${colourOf(lanes, writing.role)}`}>
                <span class="role">{writing.role}</span>
                <span>{writing.text}</span>
              </p>
            )}
            {follow.isFollowing ? <small>Following</small> : <Button onClick={resumeFollowing} text="Follow" />}
          </div>
        )}
      </div>
      {chosen ? <Inspector {...view} chosen={chosen} /> : <Summary {...view} />}
    </div>
  );
}
