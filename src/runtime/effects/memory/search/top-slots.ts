/** Picks the highest of many scores without sorting them all. */

/** The slots with the `count` highest scores above `floor`, best first. Of equals, the earlier slot wins. */
export function topSlots(scores: Float32Array, count: number, floor: number): number[] {
  const scoreOf = (slot: number | undefined) => scores[slot ?? -1] ?? floor;
  const cut = (slots: number[]) => slots.sort((a, b) => scoreOf(b) - scoreOf(a) || a - b).slice(0, count);
  let kept: number[] = [];
  let threshold = floor;
  for (let slot = 0; slot < scores.length; slot++) {
    if ((scores[slot] ?? floor) <= threshold) continue;
    if (kept.push(slot) < 2 * count) continue;
    kept = cut(kept);
    threshold = scoreOf(kept.at(-1));
  }
  return cut(kept);
}
