/**
 * Open questions, in a list that holds still. A new one goes at the end. One that closes keeps its place and its size,
 * and is cleared away only while the pointer is elsewhere, so that no other takes its place under a click.
 */
import type { ComponentChildren } from 'preact';
import { useEffect, useReducer, useRef } from 'preact/hooks';
import { usePointerOver } from './pointer.ts';
import { type Asked, QuestionCard, type Standing } from './question.tsx';

/** How long a question that someone else answered stays, to say so. */
const NOTICE_MS = 15_000;

interface Entry extends Asked {
  /** A question can be asked again after a retry, and then gets a new card. */
  key: number;
  closedAt?: number;
  standing?: Standing;
}

let keys = 0;

const nameOf = ({ task, question }: Asked) => JSON.stringify([task, question.id]);
const isOpen = ({ closedAt }: Entry) => closedAt === undefined;

/** A task's next breakpoint takes the place of the one that was just passed, so that Step stays where it is. */
const givesWayTo = (entry: Entry, { task, question }: Asked) =>
  !isOpen(entry) && entry.task === task && entry.question.kind === 'breakpoint' && question.kind === 'breakpoint';

function withNews(before: Entry[], asked: Asked[], now: number): Entry[] {
  const [open, shown] = [new Set(asked.map(nameOf)), new Set(before.filter(isOpen).map(nameOf))];
  const entries = before.map((entry) => (open.has(nameOf(entry)) ? entry : { closedAt: now, ...entry }));
  for (const arrival of asked.filter((each) => !shown.has(nameOf(each)))) {
    const place = entries.findIndex((entry) => givesWayTo(entry, arrival));
    entries[place < 0 ? entries.length : place] = { ...arrival, key: ++keys };
  }
  return entries;
}

function isSpent({ closedAt, standing }: Entry, now: number): boolean {
  if (closedAt === undefined || standing === 'begun') return false;
  return standing === 'answered' || now - closedAt >= NOTICE_MS;
}

interface Props {
  asked: Asked[];
  class: string;
  /** Follows the cards, where it moves none of them. */
  children?: ComponentChildren;
}

export function QuestionList({ asked, class: looks, children }: Props) {
  const list = useRef<HTMLDivElement>(null);
  const entries = useRef<Entry[]>([]);
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  const isPointedAt = usePointerOver(list);
  const now = performance.now();
  entries.current = withNews(entries.current, asked, now).filter((entry) => isPointedAt || !isSpent(entry, now));

  const hasClosed = !entries.current.every(isOpen);
  useEffect(() => {
    const timer = hasClosed ? setInterval(redraw, 1000) : undefined;
    return () => clearInterval(timer);
  }, [hasClosed]);

  function change(key: number, into: (entry: Entry) => Entry[]): void {
    entries.current = entries.current.flatMap((entry) => (entry.key === key ? into(entry) : entry));
    redraw();
  }

  return (
    <div ref={list} class={looks}>
      {entries.current.map((entry) => (
        <QuestionCard
          key={entry.key}
          task={entry.task}
          question={entry.question}
          heading={entry.heading}
          isClosed={!isOpen(entry)}
          standing={entry.standing}
          onStanding={(standing) => change(entry.key, (latest) => [{ ...latest, standing }])}
          onDismiss={() => change(entry.key, () => [])}
        />
      ))}
      {children}
    </div>
  );
}
