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
    const isInside = ({ target }: Event) => target instanceof Node && element.current?.contains(target) === true;
    addEventListener('pointermove', (event) => event.pointerType !== 'touch' && setOver(isInside(event)), gone);
    // A finger leaves only once its tap elsewhere is over, or the page would move in the middle of that tap.
    addEventListener('pointerdown', (event) => isInside(event) && setOver(true), gone);
    addEventListener('click', (event) => isInside(event) || setOver(false), gone);
    document.documentElement.addEventListener('mouseleave', () => setOver(false), gone);
    return () => gone.abort();
  }, [element]);
  return isOver;
}
