/** Where the pointer is, for the lists that hold still under it. */
import type { RefObject } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';

const last = { x: Number.NaN, y: Number.NaN, movedAt: 0 };

function track({ clientX: x, clientY: y }: PointerEvent): void {
  if (x !== last.x || y !== last.y) Object.assign(last, { x, y, movedAt: performance.now() });
}
addEventListener('pointermove', track, true);
addEventListener('pointerdown', track, true);

/** On the clock of `performance.now`. */
export const pointerMovedAt = (): number => last.movedAt;

/**
 * Whether the pointer was over the element when it last moved, or a finger last touched it. Unlike `:hover`, this
 * does not change when the page moves and the pointer does not.
 */
export function usePointerOver(element: RefObject<HTMLElement | null>): boolean {
  const [isOver, setOver] = useState(false);
  useLayoutEffect(() => {
    const gone = new AbortController();
    const look = ({ target }: Event) => setOver(target instanceof Node && element.current?.contains(target) === true);
    addEventListener('pointermove', look, gone);
    addEventListener('pointerdown', look, gone);
    document.documentElement.addEventListener('mouseleave', () => setOver(false), gone);
    return () => gone.abort();
  }, [element]);
  return isOver;
}
