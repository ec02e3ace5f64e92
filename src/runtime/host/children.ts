/** Serves the roles that are loops: starts a child task for each assignment, and hands it its parent's directives. */

import { createHash } from 'node:crypto';
import { describeFinding } from '../../actors/roles/sections.ts';
import { grantOf } from '../../actors/supervisor/children.ts';
import type { SupervisorState } from '../../actors/supervisor/machine.ts';
import type { Child, Task } from '../../actors/supervisor/task.ts';
import { BOUNDS } from '../../protocol/bounds.ts';
import type { Parent, Start } from '../../protocol/control.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { UsageError } from '../../protocol/errors.ts';
import { byteLength } from '../../protocol/text.ts';
import type { Context } from '../../protocol/work.ts';
import { forkGuardOf } from '../config/loop.ts';
import { admit } from './admit.ts';
import { fromUser } from './enqueue.ts';
import type { HostedLoop } from './hosted.ts';
import { mailToParent } from './mail.ts';
import { filesOf } from './start.ts';
import type { Supervisors } from './supervisors.ts';

export type MailForChild = Envelope<'assignment' | 'directive'>;

interface ChildLoop {
  hosted: HostedLoop;
  /** Its workspace is its parent's folder. */
  sharesFiles: boolean;
}

/** A child's id always has this in it. */
export const CHILD_MARK = '~';

export function childTaskId(parent: string, assignment: string): string {
  const id = `${parent}${CHILD_MARK}${assignment}`;
  if (byteLength(id) <= BOUNDS.idBytes) return id;
  return `t${createHash('sha256').update(parent).digest('hex').slice(0, 32)}${CHILD_MARK}${assignment}`;
}

/** The ids of the children that had not ended for good when the task last heard of them. */
export function openChildrenOf({ context: { task } }: SupervisorState): string[] {
  return task ? [...task.children.keys()].map((assignment) => childTaskId(task.id, assignment)) : [];
}

/** What came before in the parent, which the child's roles see as they would a thread. */
function historyOf({ thread = [], answers = [], signals = [], handover }: Context): NonNullable<Start['history']> {
  return [
    ...thread,
    ...answers.map(({ role, output }) => ({ goal: `The work of ${role}`, output })),
    ...signals.map(({ name, input }) => ({ goal: `The signal ${name}`, output: input })),
    ...(handover ? [{ goal: `The handover from ${handover.from}`, output: handover.context }] : []),
  ];
}

function instructionsOf({ rounds = [], instructions = [] }: Context): string[] {
  const findings = rounds.at(-1)?.findings.map(describeFinding) ?? [];
  return [...findings.map((finding) => `An earlier try was rejected: ${finding}`), ...instructions];
}

async function startOf(
  supervisors: Supervisors,
  { hosted, sharesFiles }: ChildLoop,
  from: Task,
  child: Child,
  { payload: work, assignment_id = '', timestamp }: Envelope<'assignment'>,
): Promise<Start> {
  const { loop, name } = hosted;
  const { labels, priority, task_context, task_scope, workspace } = from.start;
  const { goal, context, attachments, mocks, tree } = work;
  const given = { goal, input: context.item === undefined ? (work.input ?? undefined) : context.item };
  const admitted = await admit(loop, given).catch((error) => {
    if (error instanceof UsageError) return { ...given, problem: error.message };
    throw error;
  });
  const shared = workspace && tree !== undefined && sharesFiles;
  const files = shared ? { workspace: { ...workspace, tree } } : await filesOf(supervisors, hosted, {}, true);
  const history = historyOf(context);
  const parent: Parent = {
    task_id: from.id,
    loop: from.start.loop,
    role: child.role,
    assignment_id,
    ancestors: [from.id, ...((from.parent && from.start.parent?.ancestors) ?? [])],
    grant: grantOf(child, work.budget, Date.parse(timestamp)),
    ...(shared && { shares_files: true }),
    instructions: instructionsOf(context),
    guard: work.guard && forkGuardOf(loop),
  };
  return {
    loop: name,
    definition: loop.definition,
    ...{ labels, priority, task_context, task_scope, attachments, mocks, parent },
    ...admitted,
    ...files,
    ...(history.length > 0 && { history }),
  };
}

/** Why no child can answer for the assignment any more. */
function whyLost({ value, context: { origin, task } }: SupervisorState, parent: string): string | undefined {
  if (value === 'pruned') return 'It was removed from the store.';
  return origin && task?.start.parent?.task_id !== parent ? 'Another task has its id.' : undefined;
}

/** Says whether the message is done with. It is not if it has overtaken one that the child must take first. */
export async function deliverToChild(
  supervisors: Supervisors,
  childLoop: ChildLoop,
  message: MailForChild,
  claim: number,
): Promise<boolean> {
  const { bus, clock } = supervisors.core;
  const { hosted } = childLoop;
  const { task_id, trace_id, assignment_id = '' } = message;
  const { task: from } = (await supervisors.look(task_id)).context;
  const child = from?.children.get(assignment_id);
  if (!from || !child) return true;
  const id = childTaskId(task_id, assignment_id);
  const state = await supervisors.look(id);
  const { task } = state.context;
  if (state.value === 'new' && child.stoppedAs === 'cancelled') return true;

  const reason = whyLost(state, task_id);
  if (reason) {
    const { reports, directives, usage, steps, role } = child;
    const payload = { number: reports + 1, task_id: id, directives, status: 'failed', reason, usage, steps } as const;
    const parent = { task_id, loop: from.start.loop, role, assignment_id };
    await bus.send([mailToParent(parent, { ...message, type: 'child', payload: { ...payload, questions: [] } })]);
    return true;
  }

  let input: Envelope;
  if (message.type === 'assignment') {
    const payload = task?.start ?? (await startOf(supervisors, childLoop, from, child, message));
    input = fromUser({ task_id: id, trace_id }, 'start', { type: 'start', payload }, clock.now());
  } else {
    const { number, action } = message.payload;
    if (!task?.parent || number > task.parent.directives + 1) return false;
    const payload = action === 'go' ? { ...message.payload, limits: hosted.loop.definition.limits } : message.payload;
    input = fromUser({ task_id: id, trace_id }, `p${number}`, { type: 'directive', payload }, clock.now());
  }
  if (from.start.priority) await hosted.lanes.refresh(from.start.priority);
  await supervisors.withJournal(id, (journal) => supervisors.hostOf(journal, hosted).deliver(input, claim));
  return true;
}
