/** Stores what a memory role distilled. The assignment's key makes a second try change nothing. */
import type { Agent } from '../../../actors/agent/state.ts';
import { MOST_MEMORIES } from '../../../actors/memory/memory.ts';
import { Distillate } from '../../../protocol/answers.ts';
import type { Body } from '../../../protocol/envelope.ts';
import { recalledIds } from '../../views/inquiry.ts';
import type { Desk } from '../desk.ts';

export async function remember(desk: Desk, agent: Agent): Promise<Body<'remembered'>> {
  const { core } = desk;
  const { assignment, distilled } = agent;
  const { id, task_id, trace_id, payload } = assignment;
  const { memories = [] } = Distillate.safeParse(distilled?.output).data ?? {};
  const lesson = {
    key: `${trace_id}/${id}`,
    items: memories.slice(0, MOST_MEMORIES).map((memory) => ({ ...memory, source: task_id })),
    used: await recalledIds(core.bus, task_id),
    succeeded: payload.context.ending?.status === 'succeeded',
  };
  const ids = await (await core.memory()).learn(lesson, desk.memoryOf(agent));
  return { type: 'remembered', payload: { ids } };
}
