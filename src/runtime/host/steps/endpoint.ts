/** Tells an endpoint that has gone down from one that was never up. */
import type { Agent } from '../../../actors/agent/state.ts';
import { endpointOf } from '../../effects/model/access.ts';
import { readTask } from '../../journal/read.ts';
import type { StepContext } from './step.ts';

/** Whether the model's endpoint has replied in this task. Without a model, whether the role has had its MCP servers. */
export async function hasAnswered(
  { core, hosted }: StepContext,
  agent: Agent,
  model: string | undefined,
): Promise<boolean> {
  const endpoint = (alias = '') => {
    const config = hosted.loop.models.get(alias);
    return config && endpointOf(config);
  };
  const { messages } = await readTask(core.bus, agent.assignment.task_id);
  return messages.some(
    ({ type, from, payload }) =>
      (type === 'action' || (type === 'model_call' && payload.error === undefined)) &&
      (model === undefined ? from === agent.role.name : endpoint(payload.model) === endpoint(model)),
  );
}
