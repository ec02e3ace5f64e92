/** The rule for a handoff. An agent applies it while it can still mend the call, and the supervisor has the last word. */
import { BOUNDS } from '../../protocol/bounds.ts';
import type { RoleSpec } from '../../protocol/definition.ts';
import { asText, byteLength, clip } from '../../protocol/text.ts';
import type { Handoff } from '../../protocol/work.ts';

export function handoffProblem(role: RoleSpec, { next_agent_id, handover_context }: Handoff): string | undefined {
  const allowed = role.handoff ?? [];
  if (!allowed.includes(next_agent_id)) {
    const choice = allowed.length > 0 ? `only to ${allowed.join(', ')}` : 'nor to any other role';
    return `it may not hand off to "${clip(next_agent_id, 100)}", ${choice}`;
  }
  const context = asText(handover_context ?? '').trim();
  if (byteLength(context) > BOUNDS.blackboardValueBytes)
    return `its handover_context is over the limit of ${BOUNDS.blackboardValueBytes} bytes`;
  const isEmpty = /^(|\{\}|\[\])$/.test(context);
  return isEmpty ? 'its handoff has no handover_context, so the next role would not know what was done' : undefined;
}
