/** Keyboard shortcuts, which stand aside while someone types. */
import { useLayoutEffect } from 'preact/hooks';

/** By `KeyboardEvent.key`. */
export function useKeys(keys: Record<string, () => void>): void {
  useLayoutEffect(() => {
    function press(event: KeyboardEvent): void {
      const { target, key } = event;
      if (!(target instanceof HTMLElement) || event.metaKey || event.ctrlKey || event.altKey) return;
      const isTyping = target.matches('input:not([type=checkbox]), textarea, select');
      if (isTyping && key === 'Escape') target.blur();
      // Arrows and paging keys scroll whichever panel has the focus.
      const isScrolling = key.length > 1 && key !== 'Escape' && target.closest('.scrolls');
      if (isTyping || isScrolling || target.closest('dialog') || !Object.hasOwn(keys, key)) return;
      event.preventDefault();
      keys[key]?.();
    }
    addEventListener('keydown', press);
    return () => removeEventListener('keydown', press);
  });
}
