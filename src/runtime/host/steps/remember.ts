/** Stores what a memory role distilled. The assignment's key makes a second try change nothing. */

import type { Agent } from '../../../actors/agent/state.ts';
import { MAX_MEMORIES } from '../../../actors/roles/memory.ts';
import { Memories } from '../../../protocol/answers.ts';
import type { Body } from '../../../protocol/envelope.ts';
import { forgetTask } from '../../effects/memory/forget-task.ts';
import { readOutcome } from '../../journal/read.ts';
import { recalledIds } from '../../queries/for-roles.ts';
import type { StepContext } from './step.ts';

export async function remember(step: StepContext, agent: Agent): Promise<Body<'remembered'>> {
  const { core } = step;
  const { assignment } = agent;
  const { id, task_id, trace_id, payload } = assignment;
  const { memories = [] } = Memories.safeParse(agent.memories?.output).data ?? {};
  const lesson = {
    key: `${trace_id}/${id}`,
    items: memories.slice(0, MAX_MEMORIES).map((memory) => ({ ...memory, source: task_id })),
    used: await recalledIds(core.bus, task_id),
    succeeded: payload.context.ending?.status === 'succeeded',
  };
  const [memory, where] = [await core.memory(), step.memoryOf(agent)];
  const ids = await memory.learn(lesson, where);
  // The task may have been erased while this was stored.
  if (!(await readOutcome(core.bus, task_id))) await forgetTask(memory, task_id, where.scope);
  return { type: 'remembered', payload: { ids } };
}
