/** Finds the reachable nodes of a graph of states, handoffs or model fallbacks. */

/** The starts and all that can be reached from them, nearest first. */
export function reachable(starts: string[], next: (node: string) => string[]): Set<string> {
  const found = new Set(starts);
  for (const node of found) for (const other of next(node)) found.add(other);
  return found;
}
