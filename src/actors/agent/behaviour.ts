/** What sets one kind of role apart on the shared think-act-observe machine. */
import type { RoleSpec } from '../../protocol/definition.ts';
import type { CheckResult } from '../../protocol/outcome.ts';
import type { Evidence } from '../../protocol/steps.ts';
import type { Assignment } from '../../protocol/work.ts';
import type { Conversation } from './conversation.ts';

/** What the runtime can look up for a role before its first step. */
export type Lookup = 'memories' | 'changes' | 'sources' | 'digest';

/** A part of a prompt; left out if there is nothing to say. */
export type Section = string | false | undefined;

export interface Behaviour {
  /** How this kind of role works. It follows the user's prompt in the system message. */
  charter: string;
  brief(assignment: Assignment, evidence: Evidence, checks: readonly CheckResult[]): Section[];
  answer(role: RoleSpec): Conversation['answer'];
  lookups(assignment: Assignment): Lookup[];
}
