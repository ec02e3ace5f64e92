/** The kinds of role, and how an agent's state becomes its conversation. */
import type { RoleSpec } from '../../protocol/definition.ts';
import { analyst } from '../analyst/analyst.ts';
import { executor } from '../executor/executor.ts';
import { judge } from '../judge/judge.ts';
import { memory } from '../memory/memory.ts';
import { orchestrator } from '../orchestrator/orchestrator.ts';
import { validator } from '../validator/validator.ts';
import type { Behaviour, Lookup } from './behaviour.ts';
import type { Conversation } from './conversation.ts';
import { DATA_RULE } from './fence.ts';
import { examples, joined } from './sections.ts';
import type { Agent } from './state.ts';

const BEHAVIOURS: Record<RoleSpec['kind'], Behaviour> = {
  executor,
  validator,
  orchestrator,
  judge,
  analyst,
  memory,
};

/** What is still to be looked up before the first step. */
export function lookupsOf(agent: Agent): Lookup[] {
  return agent.evidence ? [] : BEHAVIOURS[agent.role.kind].lookups(agent.assignment.payload);
}

export type Opening = Pick<Conversation, 'system' | 'brief'>;

export function openingOf({ role, assignment, evidence, checks }: Agent): Opening {
  const behaviour = BEHAVIOURS[role.kind];
  return {
    system: joined([
      `You are "${role.name}", one role in a team of agents.${role.description ? ` ${role.description}` : ''}`,
      role.prompt,
      behaviour.charter,
      DATA_RULE,
      examples(role),
    ]),
    brief: joined(behaviour.brief({ ...assignment.payload, role }, evidence ?? {}, checks)),
  };
}

export function conversationOf(agent: Agent): Conversation {
  const { role, summary, clip, turns } = agent;
  const { system, brief } = agent.opening ?? openingOf(agent);
  return {
    system,
    brief,
    summary,
    clip,
    turns,
    answer: BEHAVIOURS[role.kind].answer(role),
    handoff: role.handoff ?? [],
  };
}
