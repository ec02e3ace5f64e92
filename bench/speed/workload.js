/** The task that every runtime is given. Its models are functions in the process: test doubles that cost nothing. */
import { randomBytes } from 'node:crypto';

/** Two rounds, each of 3 model calls and 2 tool calls by the writer and 1 model call by the validator. */
export const REVIEW = { rounds: 2, toolCalls: 2 };
/** One round of so many steps. */
export const long = (steps) => ({ rounds: 1, toolCalls: steps / 2 - 1 });
export const stepsOf = ({ rounds, toolCalls }) => rounds * (2 * toolCalls + 2);

const randomText = () => randomBytes(384 + Math.floor(384 * Math.random())).toString('base64');

/** 0.5 to 1 kB, new each time, so that no store can compress it or fold repeats away. */
export const reply = randomText;
export const toolResult = randomText;
