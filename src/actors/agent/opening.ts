/** How an agent's state becomes its conversation. */

import { type Attachment, type DocumentTexts, isImage } from '../../protocol/attachment.ts';
import { extend } from '../../protocol/extend.ts';
import type { Prompts } from '../../protocol/prompts.ts';
import type { Conversation } from '../prompts/conversation.ts';
import { fence } from '../prompts/fence.ts';
import { fill } from '../prompts/group.ts';
import { SHARED_PROMPTS } from '../prompts/shared.ts';
import type { Lookup, Section } from '../roles/kind.ts';
import { ROLE_PROMPTS } from '../roles/kinds.ts';
import { examples, joinSections, section } from '../roles/sections.ts';
import type { Agent, ConversationOpening } from './state.ts';

/** What is still to be looked up before the first step. */
export function lookupsOf(agent: Agent): Lookup[] {
  return agent.evidence ? [] : ROLE_PROMPTS[agent.role.kind].lookups(agent.assignment.payload);
}

export function openingOf({ role, assignment, evidence = {}, checks }: Agent, prompts?: Prompts): ConversationOpening {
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
    brief: joinSections(behaviour.brief(extend(assignment.payload, { role, evidence, checks, prompts }))),
  };
}

/** A document whose text is not given is shown by its hash. */
function attachedFiles(attachments: Attachment[], documents: DocumentTexts | undefined, prompts?: Prompts): Section {
  const texts = SHARED_PROMPTS.from(prompts);
  const shown = attachments.map((file) => {
    const content = isImage(file)
      ? fill(texts.image, { name: file.name })
      : `${file.name}\n\n${documents?.get(file.hash) ?? file.hash}`;
    return fence('attachment', content, prompts);
  });
  return section(texts.attachments, shown);
}

/** `prompts` is the built-in text of a past step. Without it, today's is used. */
export function conversationOf(agent: Agent, prompts?: Prompts, documents?: DocumentTexts): Conversation {
  const { role, summary, clip, turns } = agent;
  const { attachments } = agent.assignment.payload;
  const { system, brief } = (!prompts && agent.opening) || openingOf(agent, prompts);
  return {
    system,
    brief: attachments ? joinSections([brief, attachedFiles(attachments, documents, prompts)]) : brief,
    ...(attachments?.some(isImage) && { images: attachments.filter(isImage) }),
    summary,
    clip,
    turns,
    answer: ROLE_PROMPTS[role.kind].answer(role, prompts),
    handoff: role.handoff ?? [],
    prompts,
  };
}
