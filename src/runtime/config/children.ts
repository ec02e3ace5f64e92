/** Roles that are other loops: what a loop must agree on with those below it. */

import { quote } from '../common/spelling.ts';
import type { Draft } from './draft.ts';
import { descendantsOf, type Loop, type WorkspaceConfig } from './loop.ts';
import type { Role } from './roles.ts';

/** Mailboxes go by a loop's name, so two different loops with one name would get each other's work. */
export function checkChildren(name: string, roles: Role[], { written, problems }: Draft): void {
  const hashes = new Map([[name, '']]);
  for (const [index, { local }] of roles.entries()) {
    for (const { definition, models } of local.loop ? [local.loop, ...descendantsOf(local.loop)] : []) {
      if ((hashes.get(definition.name) ?? definition.hash) !== definition.hash)
        problems.error(
          ['roles', index],
          `two of these loops have the name ${quote(definition.name)}. Give each its own "name".`,
        );
      hashes.set(definition.name, definition.hash);
      const unpriced = Object.keys(definition.models).find((alias) => !models.get(alias)?.price);
      if (written.limits.max_cost !== undefined && unpriced !== undefined) {
        const cause = `max_cost needs a price for model ${quote(unpriced)} of the loop ${quote(definition.name)}.`;
        problems.error(['limits', 'max_cost'], `${cause} Set it there.`);
      }
    }
  }
}

/** The loop, and those below it that work on the same folder, with what `workspace` protects and hides. */
function withRulesOf(workspace: WorkspaceConfig, loop: Loop): Loop {
  if (loop.workspace?.path !== workspace.path) return loop;
  const protect = [...new Set([...loop.workspace.protect, ...workspace.protect])];
  const roles = [...loop.roles].map(
    ([name, role]) => [name, { ...role, loop: role.loop && withRulesOf(workspace, role.loop) }] as const,
  );
  return { ...loop, workspace: { ...loop.workspace, protect, hidden: workspace.hidden }, roles: new Map(roles) };
}

/**
 * A child whose workspace is the same folder works on its parent's files. It is then bound by what the parent protects,
 * and neither sees the other's hidden checks. A loop that has no workspace takes that of its first child.
 */
export function shareWorkspace(own: Loop['workspace'], roles: Role[], { problems }: Draft): Loop['workspace'] {
  const theirs = roles.flatMap(({ local }) => local.loop?.workspace ?? []);
  const base = own ?? theirs[0];
  if (!base || theirs.length === 0) return own;
  const hidden = [...new Set([base, ...theirs].flatMap((each) => each.hidden ?? []))];
  const workspace = { ...base, ...(hidden.length > 0 && { hidden }) };
  for (const [index, { spec, local }] of roles.entries()) {
    if (local.loop?.workspace && local.loop.workspace.path !== workspace.path)
      problems.warn(
        ['roles', index],
        `role ${quote(spec.name)} has another workspace, so its changes stay in its own task.`,
      );
    local.loop &&= withRulesOf(workspace, local.loop);
  }
  return workspace;
}
