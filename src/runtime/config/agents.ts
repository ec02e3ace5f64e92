/** Checks the roles that coding agents serve, and the approvals that name their tools. */
import { TOOL_KINDS } from '../../protocol/activity.ts';
import type { RoleSpec } from '../../protocol/definition.ts';
import type { FileRole } from '../../protocol/loop-file-roles.ts';
import { traitsOf } from '../../protocol/role-kinds.ts';
import { quote, suggest } from '../common/spelling.ts';
import { AGENT_PRESETS } from './agent-presets.ts';
import type { Draft } from './draft.ts';
import type { Loop } from './loop.ts';
import type { KeyPath } from './problems.ts';

export function checkAgentRole(role: FileRole, kind: RoleSpec['kind'], path: KeyPath, draft: Draft): void {
  const { written, code, problems } = draft;
  const refuse = (cause: string) => problems.error([...path, 'agent'], `role ${quote(role.name)} ${cause}`);
  const { network = false } = { ...written.sandbox, ...role.sandbox };
  if (traitsOf({ kind }).auxiliary) refuse('works on no files, so an agent cannot serve it. Give it a "model" alone.');
  if (role.model && code.models.has(role.model))
    refuse(`has an agent, which needs an endpoint, and its model ${quote(role.model)} is a function.`);
  if (role.model || typeof role.agent !== 'string' || network !== false || problems.isSkipped([...path, 'model']))
    return;
  refuse('needs a "model" for its agent, such as large. With a subscription, list its hosts in sandbox.network.');
}

/** Whether the entry of `approvals` is about an agent's tools. If so, what is wrong with it is reported. */
export function checkAgentTool(
  tool: string,
  path: KeyPath,
  isRequired: boolean,
  { written, problems }: Draft,
): boolean {
  const [, name, kind = ''] = /^(.+)\.([^.]+)$/.exec(tool) ?? [];
  const agent = written.roles.find((role) => role.name === name)?.agent;
  if (!agent) return false;
  const known = typeof agent === 'string' ? Object.keys(AGENT_PRESETS[agent].asks) : [];
  if (kind !== '*' && !TOOL_KINDS.some((each) => each === kind)) {
    problems.error(path, `${quote(tool)} names an unknown kind of tool. ${suggest(kind, [...TOOL_KINDS])}`);
  } else if (isRequired && typeof agent === 'string' && !known.includes(kind)) {
    const advice = known.length > 0 ? `It can ask about: ${known.join(', ')}.` : 'Take it out, or use another agent.';
    problems.error(
      path,
      `approvals.require lists ${quote(tool)}, but ${agent} cannot be made to ask for that. ${advice}`,
    );
  }
  return true;
}

/** What follows the role's name in a warning, or nothing. */
export function agentWarning({ name, runs, model }: RoleSpec, loop: Loop): string | false {
  if (runs !== 'agent') return false;
  if (model === undefined)
    return "has an agent and no model: budgets (max_tokens, max_cost) cannot see the agent's spending.";
  return (
    loop.roles.get(name)?.agent === 'claude' &&
    loop.models.get(model)?.api !== 'anthropic' &&
    `is served by claude, so the endpoint of model ${quote(model)} must serve Anthropic's Messages API. For Anthropic's own, set provider: anthropic.`
  );
}
