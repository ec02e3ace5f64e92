/** Whether a person must approve a call. Where two rules disagree, the one that asks wins. */
import { lists } from '../../../protocol/tool-names.ts';
import type { Loop } from '../../config/loop.ts';
import type { Entry } from './entry.ts';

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
