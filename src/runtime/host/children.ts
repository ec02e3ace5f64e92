/** Serves the roles that are loops: starts a child task for each assignment, and hands it its parent's directives. */

import { describeFinding } from '../../actors/roles/sections.ts';
import { grantOf } from '../../actors/supervisor/children.ts';
import type { SupervisorState } from '../../actors/supervisor/machine.ts';
import type { Child, Task } from '../../actors/supervisor/task.ts';
import type { ChildReport } from '../../protocol/child.ts';
import type { Parent, Start } from '../../protocol/control.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { UsageError } from '../../protocol/errors.ts';
import type { Context } from '../../protocol/work.ts';
import type { Outgoing } from '../bus/bus.ts';
import { childTaskId } from '../common/task-ids.ts';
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
    memory_scope: loop.terms.memory_scope,
    ...{ labels, priority, task_context, task_scope, attachments, mocks, parent },
    ...admitted,
    ...files,
    ...(history.length > 0 && { history }),
  };
}

export const REMOVED = 'It was removed from the store.';
/** Past the number of any report of the child's own that is still on its way. */
const LAST_REPORTS = 1e9;

/** Tells the parent that its child has failed, on behalf of a child that no longer can. */
export function reportOfLoss(parent: Task, assignment_id: string, reason: string, at: number): Outgoing[] {
  const child = parent.children.get(assignment_id);
  if (!child) return [];
  const { directives, usage, steps, role } = child;
  const task_id = childTaskId(parent.id, assignment_id);
  const payload: ChildReport = {
    number: LAST_REPORTS + directives,
    task_id,
    directives,
    status: 'failed',
    reason,
    usage,
    steps,
    questions: [],
  };
  const body = { type: 'child', payload } as const;
  const report = { ...fromUser({ task_id, trace_id: parent.trace_id }, 'lost', body, at), ...body };
  return [mailToParent({ task_id: parent.id, loop: parent.start.loop, role, assignment_id }, report)];
}

/** Why no child can answer for the assignment any more. */
function whyLost({ value, context: { origin, task } }: SupervisorState, parent: string): string | undefined {
  if (value === 'pruned') return REMOVED;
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
    await bus.send(reportOfLoss(from, assignment_id, reason, clock.now()));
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
