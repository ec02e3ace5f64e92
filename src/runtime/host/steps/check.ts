/** Runs a validator's next check. The command comes from this process's loop file; the task only names it. */

import { answerAbout } from '../../../actors/agent/guard.ts';
import { nextCheck } from '../../../actors/agent/state.ts';
import { isStoredAs } from '../../common/secrets.ts';
import { originOf } from '../origin.ts';
import type { EffectHandler } from './step.ts';

export const check: EffectHandler = async (step, agent, role) => {
  const name = nextCheck(agent);
  const { loop } = step.hosted;
  // A check without a name is named after its command, which may hold a secret.
  const found = role.checks.find((some) => isStoredAs(name, some.name, loop));
  if (name === undefined || !found)
    return step.failure('mismatch', `The task needs the check "${name}", which this loop file does not have.`);
  const { payload } = agent.assignment;
  const { tree, base_tree: base = tree } = payload;
  if (!tree || !base || !loop.workspace) throw new Error('The task and this loop file do not both have a workspace.');
  const { runValidatorCheck } = await import('../../effects/checks/validator-check.ts');
  const work = {
    workspaces: await step.core.workspaces(),
    loop,
    role: agent.role.name,
    guard: agent.role.guard,
    policy: role.sandbox,
    origin: await originOf(step.core.bus, agent.assignment, loop.workspace),
    base,
    tree,
    input: payload.input,
    output: payload.context.output,
    fetchedUrls: agent.evidence?.fetched_urls,
    defaultTimeoutMs: payload.tool_timeout,
    signal: step.signal,
  };
  const result = await runValidatorCheck(
    work,
    { ...found, name },
    {
      installChanges: agent.evidence?.install_changes,
      isApproved: (change) => answerAbout(agent, change)?.decision === 'approve',
      earlier: agent.checks,
    },
  );
  return { type: 'check', payload: { ...result, run: result.evidence?.command, duration_ms: step.elapsedMs } };
};
