/** The orchestrator: picks the next move among those that the statechart allows. It touches no file. */
import type { Behaviour } from '../agent/behaviour.ts';
import { fence } from '../agent/fence.ts';
import { bullets, earlierTasks, goalAndInput, instructions, recalled, section } from '../agent/sections.ts';

export const orchestrator: Behaviour = {
  charter:
    'You decide what happens next, and do none of the work yourself. Choose among the moves that you are offered and ' +
    'call `dispatch` with your reason. Give a goal that is complete in itself. To split the work, call `dispatch` ' +
    'several times in one reply: the parts run at the same time, so they must not depend on each other or edit the ' +
    'same lines. Do not repeat a move that brought nothing.',

  brief: (assignment, evidence) => {
    const { context, role } = assignment;
    return [
      ...goalAndInput(assignment),
      earlierTasks(context),
      recalled(evidence),
      section(
        'Your decisions so far',
        context.decisions?.length ? fence('decisions', context.decisions.join('\n')) : 'None yet.',
      ),
      section('Where the task stands', context.state && fence('state', context.state)),
      section(
        'Your moves (give one as `role`)',
        bullets((context.moves ?? []).map(({ name, description }) => `${name}: ${description}`)),
      ),
      section(
        'New roles',
        role.spawn?.length
          ? `When you dispatch the work of ${role.spawn.join(' or ')}, you may add \`define\` to make a new role for this task, ` +
              "with its own name, prompt and output, and some or all of that role's tools."
          : undefined,
      ),
      instructions(context),
    ];
  },

  answer: () => 'dispatch',
  lookups: ({ recall }) => (recall ? ['memories'] : []),
};
