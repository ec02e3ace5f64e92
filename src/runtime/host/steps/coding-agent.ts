/** The effects of a role that a coding agent serves. Its process lasts from one effect to the next. */
import { type Agent, currentCall } from '../../../actors/agent/state.ts';
import type { Body } from '../../../protocol/envelope.ts';
import { failed } from '../../../protocol/steps.ts';
import { whyAgentCannotRun } from '../../effects/agents/locate.ts';
import { whyModelIsUnusable } from '../../effects/model/access.ts';
import type { EffectHandler, StepContext } from './step.ts';

/** The run that the journal is about. Any other is closed. */
async function currentRun(step: StepContext, { coding }: Agent) {
  const { agentRun: run } = step;
  if (!run || (coding.phase !== 'stopped' && run.start === coding.starts)) return run;
  step.agentRun = undefined;
  await run.close();
  return undefined;
}

export const followAgent: EffectHandler = async (step, agent, role) => {
  const running = await currentRun(step, agent);
  if (running) return running.next(step, agent);
  const { loop } = step.hosted;
  const { model } = agent.role;
  const config = loop.models.get(model ?? '');
  const obstacle = model !== undefined && config && whyModelIsUnusable(loop, model, config);
  if (obstacle) return step.failure('unavailable', obstacle);
  const missing = role.agent && whyAgentCannotRun(role.agent);
  if (missing) return step.failure('error', missing);
  const { AgentRun } = await import('../agents/run.ts');
  step.agentRun = await AgentRun.start({ core: step.core, ...step.hosted }, agent, role);
  return step.agentRun.next(step, agent);
};

export async function observeAgent(step: StepContext, agent: Agent): Promise<Body<'observation'>> {
  const lost = { ...failed('The worker was cut off before the result was on record.'), call: 0, duration_ms: 0 };
  const payload = (await currentRun(step, agent))?.observation ?? { ...lost, tool: currentCall(agent)?.tool ?? '' };
  return { type: 'observation', payload };
}

export async function stopAgent(step: StepContext, agent: Agent): Promise<Body> {
  const run = await currentRun(step, agent);
  const { conversation } = agent.coding;
  return run?.stop(step, agent) ?? { type: 'activity', payload: { kind: 'stopped', conversation, duration_ms: 0 } };
}
