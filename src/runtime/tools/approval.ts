/** Whether a person must approve a call. Where two rules disagree, the one that asks wins. */
import type { Loop } from '../loop/loop.ts';
import type { Entry } from './entry.ts';

/** Whether the list has the tool, by name or as `<server>.*`. */
export function lists(patterns: string[], tool: string): boolean {
  return patterns.some(
    (pattern) => pattern === tool || (pattern.endsWith('.*') && tool.startsWith(pattern.slice(0, -1))),
  );
}

export async function needsApproval(entry: Entry, args: unknown, approvals: Loop['approvals']): Promise<boolean> {
  if (lists(approvals.require, entry.name)) return true;
  if (entry.needsApproval === undefined) return entry.gated && !lists(approvals.allow, entry.name);
  if (typeof entry.needsApproval === 'boolean') return entry.needsApproval;
  try {
    return Boolean(await entry.needsApproval(args));
  } catch {
    return true;
  }
}
