/**
 * The button for whatever changes a task. It takes no click that was aimed at something else: it is disabled for a
 * moment after it appears or moves, and one that came to lie under a resting pointer must be pressed twice.
 */
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { pointerMovedAt } from './pointer.ts';

/** Longer than a person needs to see a change and hold back a click, and than a double click takes. */
const SETTLE_MS = 600;
const LOOK_MS = 100;
const MOVED = 'This moved under your pointer, so nothing was done. Check it, and press again.';

/** In the page's layout, so scrolling does not change it. */
function placeOf(element: HTMLElement): string {
  let [x, y] = [0, 0];
  for (let at: Element | null = element; at instanceof HTMLElement; at = at.offsetParent)
    [x, y] = [x + at.offsetLeft, y + at.offsetTop];
  return `${x},${y}`;
}

/** Anything on the page can move a button, and no event says so. One timer looks for all of them. */
const watchers = new Set<() => void>();
setInterval(() => {
  for (const look of watchers) look();
}, LOOK_MS);

interface Props {
  text: string;
  class?: string;
  disabled?: boolean;
  /** It is meant to be pressed again and again without moving, as Step is. */
  repeats?: boolean;
  onAct(): void;
}

export function ActButton({ text, class: looks = '', disabled = false, repeats = false, onAct }: Props) {
  const button = useRef<HTMLButtonElement>(null);
  const seen = useRef({ place: '', since: 0, wasWarned: false });
  const [isSettled, setSettled] = useState(false);
  const [isWarning, setWarning] = useState(false);

  function look(): boolean {
    const place = button.current ? placeOf(button.current) : '';
    if (place !== seen.current.place) seen.current = { place, since: performance.now(), wasWarned: false };
    const hasSettled = performance.now() - seen.current.since >= SETTLE_MS;
    setSettled(hasSettled);
    return hasSettled;
  }

  useLayoutEffect(() => {
    if (disabled && isSettled) return;
    look();
    watchers.add(look);
    return () => void watchers.delete(look);
  }, [disabled, isSettled]);

  /** A key's press has no `detail`. It goes to the button with the focus, wherever that is. */
  function click({ detail }: MouseEvent): void {
    if (!look()) return;
    const isUnaimed = detail > 0 && !repeats && !seen.current.wasWarned && pointerMovedAt() < seen.current.since;
    setWarning(isUnaimed);
    if (isUnaimed) {
      // The second half of a double click is no more aimed than the first.
      seen.current = { ...seen.current, since: performance.now(), wasWarned: true };
      setSettled(false);
    } else onAct();
  }

  return (
    <span class="act">
      <button
        ref={button}
        type="button"
        class={looks}
        disabled={disabled}
        aria-disabled={disabled || !isSettled}
        onClick={click}
        onPointerLeave={() => setWarning(false)}
      >
        {text}
      </button>
      {isWarning && <small role="alert">{MOVED}</small>}
    </span>
  );
}
