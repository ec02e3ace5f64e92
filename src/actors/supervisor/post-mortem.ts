/** The steps between deciding how a task ends and recording that: the guards and actions of the chart's `ending` state. */
import type { Limits } from '../../protocol/definition.ts';
import type { Trigger } from '../../protocol/work.ts';
import { recordOutcome, revokeAllWork } from './ending.ts';
import { openIncident } from './recovery/incident.ts';
import { reflect } from './recovery/reflect.ts';
import type { Task } from './task.ts';

const TRIGGER_BY_LIMIT: Partial<Record<keyof Limits, Trigger>> = {
  task_timeout: 'task_timeout',
  max_task_steps: 'budget',
  max_tokens: 'budget',
  max_cost: 'budget',
};

export const ENDING_GUARDS = {
  isEnding: ({ end }) => end.ending !== undefined,
  isStoppedByLimit: ({ end }) => end.ending?.limit !== undefined,
  isFinalAndWorkIsOpen: ({ end: { ending } }) => !ending?.limit && !ending?.workRevoked,
  needsPostMortem: ({ end: { ending } }) =>
    (ending?.status === 'failed' || ending?.status === 'incomplete') && !ending.postMortemOpened,
  awaitsPostMortem: ({ recovery }) => recovery.incidents.some(({ trigger }) => trigger === 'task_end'),
} satisfies Record<string, (task: Task) => boolean>;

export const ENDING_ACTIONS = {
  revokeAllWork,
  recordOutcome,

  /** The analyst, if there is one, adds a root cause to the reason. */
  openPostMortem(task) {
    const { ending } = task.end;
    if (!ending) return;
    task.end.ending = { ...ending, postMortemOpened: true };
    const trigger = (ending.limit && TRIGGER_BY_LIMIT[ending.limit]) ?? 'task_end';
    reflect(task, openIncident(task, trigger, ending.reason ?? ending.status));
  },
} satisfies Record<string, (task: Task) => void>;
