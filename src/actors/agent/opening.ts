/** How an agent's state becomes its conversation. */

import type { Prompts } from '../../protocol/prompts.ts';
import type { Conversation } from '../prompts/conversation.ts';
import { fill } from '../prompts/group.ts';
import { SHARED_PROMPTS } from '../prompts/shared.ts';
import type { Lookup } from '../roles/kind.ts';
import { ROLE_PROMPTS } from '../roles/kinds.ts';
import { examples, joinSections } from '../roles/sections.ts';
import type { Agent, Opening } from './state.ts';

/** What is still to be looked up before the first step. */
export function lookupsOf(agent: Agent): Lookup[] {
  return agent.evidence ? [] : ROLE_PROMPTS[agent.role.kind].lookups(agent.assignment.payload);
}

export function openingOf({ role, assignment, evidence = {}, checks }: Agent, prompts?: Prompts): Opening {
  const behaviour = ROLE_PROMPTS[role.kind];
  const { identity, dataRule } = SHARED_PROMPTS.from(prompts);
  return {
    system: joinSections([
      fill(identity, { name: role.name }) + (role.description ? ` ${role.description}` : ''),
      role.prompt,
      behaviour.prompts.from(prompts).system,
      dataRule,
      examples(role, prompts),
    ]),
    brief: joinSections(behaviour.brief({ ...assignment.payload, role, evidence, checks, prompts })),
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
    answer: ROLE_PROMPTS[role.kind].answer(role, prompts),
    handoff: role.handoff ?? [],
    prompts,
  };
}
