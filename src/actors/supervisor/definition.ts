/** How a task that has started takes another definition: in a fork, or when no worker has its own any more. */
import { type Definition, mailboxOf, type RoleSpec } from '../../protocol/definition.ts';
import { chartOf } from './flow/chart.ts';
import type { Order, Plan } from './job.ts';
import { revoke } from './jobs.ts';
import { type Task, withinOwnLimits } from './task.ts';

/** Why the task cannot go on under the definition from where it stands. */
export function whyCannotAdopt({ flow, jobs, end }: Task, definition: Definition): string | undefined {
  const { stage } = flow;
  const { name, kind } = stage?.node ?? {};
  if (name !== undefined && chartOf(definition).nodes.get(name)?.kind !== kind)
    return `the task is then in the state "${name}", which this loop's flow does not have`;
  const busy = [...jobs, ...(end.outcome ? [] : (stage?.orders.slice(stage.started) ?? []))].map(({ role }) => role);
  const fits = (role: RoleSpec) =>
    definition.roles.some(({ name, kind }) => name === mailboxOf(role) && kind === role.kind);
  const lost = busy.find((role) => !fits(role));
  return lost && `the ${lost.kind} "${mailboxOf(lost)}" is then at work, and this loop does not have it`;
}

/** An open assignment is revoked, for `reason`, if its role now runs in another way or `restarts` says so. */
export function adoptDefinition(
  task: Task,
  definition: Definition,
  reason: string,
  restarts = (_: RoleSpec) => false,
): void {
  const named = (roles: RoleSpec[], name: string) => roles.find((role) => role.name === name);
  const renewed = (role: RoleSpec): RoleSpec => {
    const now = named(definition.roles, mailboxOf(role)) ?? role;
    if (role.based_on !== undefined) return { ...role, model: now.model };
    const { output_of } = role;
    return output_of === undefined || now.output
      ? now
      : { ...now, output_of, output: named(definition.roles, output_of)?.output };
  };
  const order = <T extends Order>(given: T): T => ({ ...given, role: renewed(given.role) });
  const plan = (given: Plan | undefined): Plan | undefined =>
    given && { ...given, whole: order(given.whole), parent: plan(given.parent) };

  const keepsModel = (name: string) =>
    named(definition.roles, name)?.model === named(task.definition.roles, name)?.model;
  task.recovery.models = new Map(
    [...task.recovery.models].filter(([name, model]) => keepsModel(name) && model in definition.models),
  );
  task.definition = definition;
  task.chart = chartOf(definition);
  task.limits = withinOwnLimits(task, definition.limits);
  task.flow.spawned = task.flow.spawned.map(renewed);
  const { stage, move } = task.flow;
  const { latest } = task.work;
  if (stage)
    task.flow.stage = {
      ...stage,
      node: task.chart.nodes.get(stage.node.name) ?? stage.node,
      orders: stage.orders.map(order),
    };
  if (move?.orders) task.flow.move = { ...move, orders: move.orders.map(order) };
  if (latest) task.work.latest = { ...latest, orders: latest.orders.map(order) };
  for (const job of task.jobs) {
    const role = renewed(job.role);
    if (job.attempt?.open && (role.runs !== job.role.runs || restarts(role))) {
      revoke(task, job, reason);
      if (job.phase === 'working') job.phase = 'ready';
    }
    // A subtask's answer is free text, whatever the whole must be.
    job.role = job.plan ? { ...role, output: undefined } : role;
    job.owner = renewed(job.owner);
    job.plan = plan(job.plan);
    job.outage = undefined;
    if (job.attempt?.open) job.attempt = { ...job.attempt, outdated: true };
  }
}
