/** What a kind of role tells its model, and how the model answers. */
import type { RoleSpec } from '../../protocol/definition.ts';
import type { CheckResult } from '../../protocol/outcome.ts';
import type { Prompts } from '../../protocol/prompts.ts';
import type { Evidence } from '../../protocol/steps.ts';
import type { Assignment } from '../../protocol/work.ts';
import type { Conversation } from '../prompts/conversation.ts';
import type { PromptGroup } from '../prompts/group.ts';

/** What the runtime can look up for a role before its first step. */
export type Lookup = 'memories' | 'changes' | 'sources' | 'digest';

/** A part of a prompt; left out if there is nothing to say. */
export type Section = string | false | undefined;

/** All that a role's first message is made from. */
export interface BriefSource extends Assignment {
  evidence: Evidence;
  checks: readonly CheckResult[];
  /** The built-in text of a past step. Without it, today's is used. */
  prompts: Prompts | undefined;
}

export interface RolePrompt {
  /** Its `system` text says how this kind of role works, and follows the user's prompt in the system message. */
  prompts: PromptGroup<{ system: string }>;
  brief(source: BriefSource): Section[];
  answer(role: RoleSpec, prompts: Prompts | undefined): Conversation['answer'];
  lookups(assignment: Assignment): Lookup[];
}
