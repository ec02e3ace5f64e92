/** Which roles a process serves, from which mailboxes, and whether it can. */
import { closest } from 'fastest-levenshtein';
import type { Definition } from '../../protocol/definition.ts';
import { UsageError } from '../../protocol/errors.ts';
import { type Mailbox, SUPERVISOR } from '../../protocol/subjects.ts';
import type { Core } from '../core.ts';
import type { Loop } from '../loop/loop.ts';

const COMMAND_TOOLS = ['run_test', 'lint', 'run_command'];

/** The analyst is the supervisor's own, and is served with it. */
export function rolesToServe({ roles }: Definition, wanted?: string[]): string[] {
  const all = [SUPERVISOR, ...roles.filter(({ runs }) => runs !== 'external').map(({ name }) => name)];
  const unknown = wanted?.find((name) => !all.includes(name));
  if (unknown !== undefined) {
    const isExternal = roles.some(({ name }) => name === unknown);
    throw new UsageError(
      isExternal
        ? `The role "${unknown}" is external: its own program serves it.`
        : `The loop has no role "${unknown}". Did you mean "${closest(unknown, all)}"?`,
    );
  }
  const analysts = roles
    .filter(({ kind }) => kind === 'analyst' && wanted?.includes(SUPERVISOR))
    .map(({ name }) => name);
  return wanted ? [...new Set([...wanted, ...analysts])] : all;
}

/** All but the mailbox of new tasks. */
export function mailboxesOf({ name: loop }: Definition, roles: string[]): Mailbox[] {
  const inboxes = roles.map((role): Mailbox => ({ kind: 'inbox', loop, role }));
  return roles.includes(SUPERVISOR) ? [...inboxes, { kind: 'control', loop }, { kind: 'timer', loop }] : inboxes;
}

export function runsCommands(loop: Loop, roles: Iterable<string> = loop.roles.keys()): boolean {
  return [...roles].some((name) => {
    const role = loop.roles.get(name);
    return role && (role.command || role.checks.length > 0 || role.tools.some((tool) => COMMAND_TOOLS.includes(tool)));
  });
}

export async function requireSandbox({ sandbox }: Core, loop: Loop, roles?: string[]): Promise<void> {
  if (!sandbox || !runsCommands(loop, roles)) return;
  const problem = await (await import('../workspace/sandbox.ts')).sandboxProblem();
  if (problem) throw new UsageError(`This loop runs commands. ${problem}`);
}
