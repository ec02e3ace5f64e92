/** The orchestrator: picks the next move among those that the statechart allows. It touches no file. */

import { fence } from '../prompts/fence.ts';
import { fill, promptGroup } from '../prompts/group.ts';
import type { RolePrompt } from './kind.ts';
import { bullets, earlierTasks, goalAndInput, instructions, recalledMemories, section } from './sections.ts';

const PROMPTS = promptGroup('orchestrator', {
  system:
    'You decide what happens next, and do none of the work yourself. Choose among the moves that you are offered and ' +
    'call `dispatch` with your reason. Give a goal that is complete in itself. To split the work, call `dispatch` ' +
    'several times in one reply: the parts run at the same time, so they must not depend on each other or edit the ' +
    'same lines. Do not repeat a move that brought nothing.',
  decisions: 'Your decisions so far',
  noDecisions: 'None yet.',
  state: 'Where the task stands',
  moves: 'Your moves (give one as `role`)',
  newRoles: 'New roles',
  define:
    'When you dispatch the work of {roles}, you may add `define` to make a new role for this task, ' +
    "with its own name, prompt and output, and some or all of that role's tools.",
});

export const orchestrator: RolePrompt = {
  prompts: PROMPTS,

  brief(source) {
    const texts = PROMPTS.from(source.prompts);
    const { decisions = [], state, moves = [] } = source.context;
    const { spawn = [] } = source.role;
    return [
      ...goalAndInput(source),
      earlierTasks(source),
      recalledMemories(source),
      section(
        texts.decisions,
        decisions.length > 0 ? fence('decisions', decisions.join('\n'), source.prompts) : texts.noDecisions,
      ),
      section(texts.state, state && fence('state', state, source.prompts)),
      section(texts.moves, bullets(moves.map(({ name, description }) => `${name}: ${description}`))),
      section(texts.newRoles, spawn.length > 0 && fill(texts.define, { roles: spawn.join(' or ') })),
      instructions(source),
    ];
  },

  answer: () => 'dispatch',
  lookups: ({ recall }) => (recall ? ['memories'] : []),
};
