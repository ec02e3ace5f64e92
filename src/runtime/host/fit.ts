/** Whether this process's loop file has all that an assignment needs. During a deploy, only some workers' do. */
import { z } from 'zod';
import type { Agent } from '../../actors/agent/state.ts';
import { mailboxOf, RoleSpec } from '../../protocol/definition.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { isStoredAs } from '../common/secrets.ts';
import type { HostedLoop } from './hosted.ts';

export const Requirements = RoleSpec.pick({ runs: true, model: true, tools: true, checks: true }).extend({
  role: z.string(),
  files: z.boolean(),
});
export type Requirements = z.infer<typeof Requirements>;

/** What the agent will need once it has taken the message. Undefined if the message cannot set it to work. */
export function requirementsOf(message: Envelope, agent: Agent | undefined): Requirements | undefined {
  const { type, payload } = message.type === 'reopen' ? message.payload : message;
  const start = agent ?? (type === 'assignment' ? payload : undefined);
  const amended = type === 'resume' ? payload.amend?.role : type === 'amend' && payload.role;
  const role = amended || start?.role;
  if (!start || !role) return undefined;
  const { runs, tools, checks } = role;
  const model = (type === 'resume' && payload.model) || role.model;
  return { role: mailboxOf(role), runs, model, tools, checks, files: start.tree !== undefined };
}

/** What is missing, as a sentence. */
export async function whatIsMissing(
  { loop, toolRegistry }: HostedLoop,
  needs: Requirements,
): Promise<string | undefined> {
  const { runs, model = '', tools, checks = [] } = needs;
  const lacks = (what: string) => `The task needs ${what}, which this loop file does not have.`;
  const role = loop.roles.get(needs.role);
  if (!role) return lacks(`the role "${needs.role}"`);
  if ((runs === 'function' && !role.run) || (runs === 'command' && !role.command) || (runs === 'loop' && !role.loop))
    return `The task needs "${needs.role}" to be a ${runs}, which it is not in this loop file.`;
  if (runs === 'agent' && !role.agent) return lacks(`an agent for "${needs.role}"`);
  if (runs === 'agent' && model && !loop.models.has(model)) return lacks(`the model "${model}"`);
  if (needs.files && !loop.workspace) return lacks('a workspace');
  const check = checks.find((name) => !role.checks.some((some) => isStoredAs(name, some.name, loop)));
  if (check !== undefined) return lacks(`the check "${check}"`);
  if (runs !== 'model') return undefined;
  if (!loop.models.has(model)) return lacks(`the model "${model}"`);
  const toolSet = await toolRegistry.toolSet(tools, role);
  return 'reason' in toolSet && toolSet.kind === 'mismatch' ? toolSet.reason : undefined;
}
