/** The kinds of role, and how an agent's state becomes its conversation. */

import type { RoleSpec } from '../../protocol/definition.ts';
import type { Prompts } from '../../protocol/prompts.ts';
import type { Conversation } from '../prompts/conversation.ts';
import { FENCE_PROMPTS } from '../prompts/fence.ts';
import { fill } from '../prompts/group.ts';
import { REPLY_PROMPTS } from '../prompts/preamble.ts';
import { SUMMARY_PROMPTS } from '../prompts/summary.ts';
import { TURN_PROMPTS } from '../prompts/turn.ts';
import { analyst } from '../roles/analyst.ts';
import { executor } from '../roles/executor.ts';
import { judge } from '../roles/judge.ts';
import type { Behaviour, Lookup } from '../roles/kind.ts';
import { memory } from '../roles/memory.ts';
import { orchestrator } from '../roles/orchestrator.ts';
import { examples, joined, SHARED_PROMPTS } from '../roles/sections.ts';
import { validator } from '../roles/validator.ts';
import type { Agent } from './state.ts';

const BEHAVIOURS: Record<RoleSpec['kind'], Behaviour> = {
  executor,
  validator,
  orchestrator,
  judge,
  analyst,
  memory,
};

/** All of today's built-in prompt text. */
export const BUILT_IN_PROMPTS: Prompts = Object.fromEntries(
  [
    SHARED_PROMPTS,
    FENCE_PROMPTS,
    REPLY_PROMPTS,
    TURN_PROMPTS,
    SUMMARY_PROMPTS,
    ...Object.values(BEHAVIOURS).map(({ prompts }) => prompts),
  ].map((group) => [group.name, group.from(undefined)]),
);

/** What is still to be looked up before the first step. */
export function lookupsOf(agent: Agent): Lookup[] {
  return agent.evidence ? [] : BEHAVIOURS[agent.role.kind].lookups(agent.assignment.payload);
}

export type Opening = Pick<Conversation, 'system' | 'brief'>;

export function openingOf({ role, assignment, evidence = {}, checks }: Agent, prompts?: Prompts): Opening {
  const behaviour = BEHAVIOURS[role.kind];
  const { identity, dataRule } = SHARED_PROMPTS.from(prompts);
  return {
    system: joined([
      fill(identity, { name: role.name }) + (role.description ? ` ${role.description}` : ''),
      role.prompt,
      behaviour.prompts.from(prompts).system,
      dataRule,
      examples(role, prompts),
    ]),
    brief: joined(behaviour.brief({ ...assignment.payload, role, evidence, checks, prompts })),
  };
}

/** `prompts` is the built-in text of a past step. Without it, today's is used. */
export function conversationOf(agent: Agent, prompts?: Prompts): Conversation {
  const { role, summary, clip, turns } = agent;
  const { system, brief } = (!prompts && agent.opening) || openingOf(agent, prompts);
  return {
    system,
    brief,
    summary,
    clip,
    turns,
    answer: BEHAVIOURS[role.kind].answer(role, prompts),
    handoff: role.handoff ?? [],
    prompts,
  };
}
