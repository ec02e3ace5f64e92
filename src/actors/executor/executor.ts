/** The executor: does the work with its tools, and answers. */
import type { Behaviour } from '../agent/behaviour.ts';
import { fence } from '../agent/fence.ts';
import {
  answersSoFar,
  bullets,
  earlierRounds,
  earlierTasks,
  goalAndInput,
  instructions,
  recalled,
  section,
} from '../agent/sections.ts';

export const executor: Behaviour = {
  charter:
    'Do what the goal asks. If you have tools, look before you change anything, and check your work with them: saying ' +
    'that it is done does not make it so. Your final answer is all that others see of this conversation, so make it ' +
    'complete in itself.',

  brief: (assignment, evidence) => {
    const { context } = assignment;
    const isRework = context.rounds?.at(-1)?.findings.length;
    return [
      ...goalAndInput(assignment),
      context.item !== undefined && 'Work on your item alone. The other items are given to others.',
      earlierTasks(context),
      answersSoFar('The answers so far', context),
      context.handover &&
        section(`Handed over to you by ${context.handover.from}`, fence('handover', context.handover.context)),
      section(
        'Roles that you may hand off to',
        bullets((context.moves ?? []).map(({ name, description }) => (description ? `${name}: ${description}` : name))),
      ),
      recalled(evidence),
      ...earlierRounds(context, 'your answer'),
      isRework
        ? 'The last round was rejected. Mend each finding that concerns your goal, keep what was right, and give your whole answer.'
        : undefined,
      instructions(context),
    ];
  },

  answer: (role) => role.output ?? 'text',
  lookups: ({ recall }) => (recall ? ['memories'] : []),
};
