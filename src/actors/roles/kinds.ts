/** The prompt of each kind of role in `protocol/role-kinds.ts`. */

import type { Prompts } from '../../protocol/prompts.ts';
import type { RoleKind } from '../../protocol/role-kinds.ts';
import { CODING_PROMPTS } from '../prompts/coding.ts';
import { FENCE_PROMPTS } from '../prompts/fence.ts';
import { REPLY_PROMPTS } from '../prompts/preamble.ts';
import { SHARED_PROMPTS } from '../prompts/shared.ts';
import { SUMMARY_PROMPTS } from '../prompts/summary.ts';
import { TURN_PROMPTS } from '../prompts/turn.ts';
import { analyst } from './analyst.ts';
import { executor } from './executor.ts';
import { judge } from './judge.ts';
import type { RolePrompt } from './kind.ts';
import { memory } from './memory.ts';
import { orchestrator } from './orchestrator.ts';
import { validator } from './validator.ts';

export const ROLE_PROMPTS: Record<RoleKind, RolePrompt> = {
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
    CODING_PROMPTS,
    ...Object.values(ROLE_PROMPTS).map(({ prompts }) => prompts),
  ].map((group) => [group.name, group.from(undefined)]),
);
