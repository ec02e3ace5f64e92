/** The executor: does the work with its tools, and answers. */

import { fence } from '../prompts/fence.ts';
import { fill, promptGroup } from '../prompts/group.ts';
import type { RolePrompt } from './kind.ts';
import {
  answersSoFar,
  bullets,
  earlierRounds,
  earlierTasks,
  goalAndInput,
  instructions,
  recalledMemories,
  section,
} from './sections.ts';

const PROMPTS = promptGroup('executor', {
  system:
    'Do what the goal asks. If you have tools, look before you change anything, and check your work with them: saying ' +
    'that it is done does not make it so. Your final answer is all that others see of this conversation, so make it ' +
    'complete in itself.',
  item: 'Work on your item alone. The other items are given to others.',
  answers: 'The answers so far',
  handover: 'Handed over to you by {from}',
  handoff: 'Roles that you may hand off to',
  rework:
    'The last round was rejected. Mend each finding that concerns your goal, keep what was right, and give your whole answer.',
});

export const executor: RolePrompt = {
  prompts: PROMPTS,

  brief(source) {
    const texts = PROMPTS.from(source.prompts);
    const { item, handover, moves = [], rounds } = source.context;
    return [
      ...goalAndInput(source),
      item !== undefined && texts.item,
      earlierTasks(source),
      answersSoFar(texts.answers, source),
      handover &&
        section(fill(texts.handover, { from: handover.from }), fence('handover', handover.context, source.prompts)),
      section(
        texts.handoff,
        bullets(moves.map(({ name, description }) => (description ? `${name}: ${description}` : name))),
      ),
      recalledMemories(source),
      ...earlierRounds(source, 'your answer'),
      Boolean(rounds?.at(-1)?.findings.length) && texts.rework,
      instructions(source),
    ];
  },

  answer: (role) => role.output ?? 'text',
  lookups: ({ recall }) => (recall ? ['memories'] : []),
};
