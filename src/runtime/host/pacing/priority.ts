/** Who goes next when work of several priorities waits. */
import { Priority } from '../../../protocol/task-options.ts';

/** Of ten turns, normal work is sure of two and low of one, so neither starves. */
const TURNS: Priority[] = ['high', 'high', 'high', 'high', 'normal', 'high', 'high', 'high', 'normal', 'low'];

/** The priorities in the order in which they are offered this turn. */
export const offeredTo = (turn: number): Priority[] => [
  ...new Set([TURNS[turn % TURNS.length] ?? 'high', ...Priority.options]),
];
