import type { Definition } from '../../protocol/definition.ts';
import { UsageError } from '../../protocol/errors.ts';
import { produces, traitsOf } from '../../protocol/role-kinds.ts';
import { type Mailbox, SUPERVISOR } from '../../protocol/subjects.ts';
import { BUILT_IN_TOOLS } from '../../protocol/tool-names.ts';
import { suggest } from '../common/spelling.ts';
import { descendantsOf, type LocalRole, type Loop } from '../config/loop.ts';
import type { Core } from '../core/core.ts';
import { whyAgentCannotRun } from '../effects/agents/locate.ts';
import { whyModelIsUnusable } from '../effects/model/access.ts';

/** The analyst is the supervisor's own, and is served with it. */
export function rolesToServe({ roles }: Definition, wanted?: string[]): string[] {
  const all = [SUPERVISOR, ...roles.filter(({ runs }) => runs !== 'external').map(({ name }) => name)];
  const unknown = wanted?.find((name) => !all.includes(name));
  if (unknown !== undefined) {
    const isExternal = roles.some(({ name }) => name === unknown);
    throw new UsageError(
      isExternal
        ? `The role "${unknown}" is external: its own program serves it.`
        : `The loop has no role "${unknown}". ${suggest(unknown, all)}`,
    );
  }
  const analysts = roles
    .filter((role) => produces(role, 'advice') && wanted?.includes(SUPERVISOR))
    .map(({ name }) => name);
  return wanted ? [...new Set([...wanted, ...analysts])] : all;
}

/** All but the mailbox of new tasks. */
export function mailboxesOf({ name: loop }: Definition, roles: string[]): Mailbox[] {
  const inboxes = roles.map((role): Mailbox => ({ kind: 'inbox', loop, role }));
  return roles.includes(SUPERVISOR) ? [...inboxes, { kind: 'control', loop }, { kind: 'timer', loop }] : inboxes;
}

/** These of the loop's roles, or all, with those of every loop below them. */
export function localRolesOf(loop: Loop, names: string[] = [...loop.roles.keys()]): LocalRole[] {
  const own = names.flatMap((name) => loop.roles.get(name) ?? []);
  return [...own, ...descendantsOf(loop, names).flatMap(({ roles }) => [...roles.values()])];
}

export function runsCommands({ command, agent, checks, tools }: LocalRole): boolean {
  return Boolean(command || agent) || checks.length > 0 || tools.some((tool) => BUILT_IN_TOOLS.get(tool)?.shell);
}

/** Throws unless the roles' agents are installed, and their commands can be confined. */
export async function requireSandbox(core: Core, loop: Loop, roles?: string[]): Promise<void> {
  const served = localRolesOf(loop, roles);
  for (const { agent } of served) {
    const missing = agent && whyAgentCannotRun(agent);
    if (missing) throw new UsageError(missing);
  }
  if (!core.sandbox || !served.some(runsCommands)) return;
  const problem = await (await import('../effects/workspace/sandbox.ts')).sandboxProblem();
  if (problem) throw new UsageError(`This loop runs commands. ${problem}`);
}

/** Why neither the model nor any that it falls back to can be asked. */
function whyNoModelIsUsable(loop: Loop, alias: string): string | undefined {
  const config = loop.models.get(alias);
  const obstacle = config && whyModelIsUnusable(loop, alias, config);
  const fallback = loop.definition.models[alias]?.fallback;
  return obstacle && (fallback === undefined || whyNoModelIsUsable(loop, fallback)) ? obstacle : undefined;
}

/** A model without a name or a key would fail the task, and use up its id. A task can do without its analyst or memory. */
export function requireModels(loop: Loop): void {
  for (const each of [loop, ...descendantsOf(loop)]) {
    for (const { kind, model } of each.definition.roles) {
      if (model === undefined || traitsOf({ kind }).auxiliary) continue;
      const obstacle = whyNoModelIsUsable(each, model);
      if (obstacle) throw new UsageError(obstacle);
    }
  }
}
