/** Keeps the end of a growing list in view, until the reader scrolls up. Scrolling back to the end resumes it. */
import type { RefObject } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

/** So near the end counts as at it. */
const NEAR_PX = 4;

export interface Following {
  isFollowing: boolean;
  resume(): void;
  onScroll(): void;
}

/** It scrolls after each render, unless it `isPaused`. */
export function useFollow(list: RefObject<HTMLElement | null>, startsOn: boolean, isPaused: boolean): Following {
  const [isFollowing, setFollowing] = useState(startsOn);
  const lastTop = useRef(0);

  /** Rows may arrive between a scroll and its event, so being short of the end does not show that the reader left it. */
  function followsAfterScroll({ scrollTop, scrollHeight, clientHeight }: HTMLElement): boolean {
    const moved = scrollTop - lastTop.current;
    const isAtEnd = scrollTop + clientHeight >= scrollHeight - NEAR_PX;
    lastTop.current = scrollTop;
    if (moved < 0 && !isAtEnd) return false;
    return isFollowing || (moved > 0 && isAtEnd);
  }

  useLayoutEffect(() => {
    const { current } = list;
    if (!current || !isFollowing || isPaused) return;
    // The reader's scroll may not have had its event yet.
    if (!followsAfterScroll(current)) return setFollowing(false);
    current.scrollTop = current.scrollHeight;
    lastTop.current = current.scrollTop;
  });

  return {
    isFollowing: isFollowing && !isPaused,
    resume: () => setFollowing(true),
    onScroll: () => list.current && setFollowing(followsAfterScroll(list.current)),
  };
}
