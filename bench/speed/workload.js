/** The task that every runtime is given. Its models are functions in the process: test doubles that cost nothing. */
import { randomBytes } from 'node:crypto';

/** Two rounds, each of 3 model calls and 2 tool calls by the writer and 1 model call by the validator. */
export const REVIEW = { rounds: 2, toolCalls: 2 };
/** One round of so many steps. */
export const long = (steps) => ({ rounds: 1, toolCalls: steps / 2 - 1 });
export const stepsOf = ({ rounds, toolCalls }) => rounds * (2 * toolCalls + 2);

/** Different each time, so that no store can fold repeats away. */
const NOISE = randomBytes(1 << 20).toString('base64');
let drawn = 0;
function text(bytes) {
  drawn = (drawn + 1031) % (NOISE.length - bytes);
  return NOISE.slice(drawn, drawn + bytes);
}

export const reply = () => text(500);
export const toolResult = () => text(1024);
