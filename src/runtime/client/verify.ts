/** `verify`: runs a loop's checks again on a task's result, in a clean copy and with no model. */
import { randomUUID } from 'node:crypto';
import { RefusedError, UsageError } from '../../protocol/errors.ts';
import { type GuardedChange, summariseEvidence, type TaskEvidence } from '../../protocol/evidence.ts';
import { type CheckResult, hasEnded, type JudgedCheck, withApproval } from '../../protocol/outcome.ts';
import { checkLoop, type Loop } from '../config/loop.ts';
import type { Core } from '../core/core.ts';
import { installChangesOf, runValidatorCheck } from '../effects/checks/validator-check.ts';
import { requireSandbox } from '../host/served-roles.ts';
import { requireTask, startMessageIn } from '../journal/read.ts';
import { fetchedUrls } from '../queries/for-roles.ts';

export interface Verification {
  task_id: string;
  ok: boolean;
  checks: CheckResult[];
  evidence: TaskEvidence;
}

/** A guarded change passes only if a person approved that very change in the task. */
export async function verifyTask(
  core: Core,
  loop: Loop,
  id: string,
  options: { signal?: AbortSignal } = {},
): Promise<Verification> {
  checkLoop(loop);
  const { records, outcome } = await requireTask(core.bus, id);
  const start = startMessageIn(records)?.payload;
  if (!hasEnded(outcome.status))
    throw new RefusedError(`Task "${id}" is ${outcome.status}. It can be verified once it has ended.`);
  if (![...loop.roles.values()].some(({ checks }) => checks.length > 0))
    throw new UsageError('This loop has no checks, so there is nothing to run.');
  if (!start?.workspace || !outcome.tree) throw new UsageError(`Task "${id}" has no files on which to run checks.`);
  await requireSandbox(core, loop);

  const { tree: base, original_tree = base, repository: head } = start.workspace;
  const approved = outcome.evidence?.checks.flatMap((check) => check.approved ?? []) ?? [];
  const isApproved = ({ hash }: GuardedChange) => approved.includes(hash);
  const shared = {
    ...{ loop, base, tree: outcome.tree, input: start.input, output: outcome.output, isFresh: true },
    workspaces: await core.workspaces(),
    origin: { task: randomUUID(), base: original_tree, head },
    fetchedUrls: await fetchedUrls(core.bus, id),
    defaultTimeoutMs: loop.definition.limits.tool_timeout,
    signal: options.signal ?? new AbortController().signal,
  };
  const results: JudgedCheck[] = [];
  for (const [role, { checks, sandbox: policy }] of loop.roles) {
    const work = { ...shared, role, policy, guard: loop.definition.roles.find(({ name }) => name === role)?.guard };
    const installChanges = await installChangesOf(work);
    for (const check of checks) {
      const result = await runValidatorCheck(work, check, { installChanges, isApproved, earlier: results });
      results.push(result.change && isApproved(result.change) ? withApproval(result) : result);
    }
  }
  return {
    task_id: id,
    ok: results.every(({ pass }) => pass),
    checks: results.map(({ name, pass, output }) => ({ name, pass, output })),
    evidence: summariseEvidence(
      results.flatMap(({ evidence }) => evidence ?? []),
      outcome.tree,
    ),
  };
}
