/** What the host needs of an actor. All of it is pure: time comes with each message, and ids are derived. */

import type { Body, Envelope, MessageType } from '../../protocol/envelope.ts';
import { extend } from '../../protocol/extend.ts';
import { Recorder } from './recorder.ts';

/** A message with the time at which it was journaled, in epoch milliseconds, and the recorder of its decisions. */
export type Arrival<T extends MessageType = MessageType> = Envelope<T> & { at: number; recorder: Recorder };

export const arrivalOf = (message: Envelope, at: number, recorder = new Recorder()): Arrival =>
  extend(message, { at, recorder });

export interface Rejection {
  reason: string;
  /** Such a message is expected now and then, so it is dropped and not reported. */
  stale?: true;
}

export interface Actor<State> {
  initial: State;
  /** Why the actor cannot use the message now. */
  rejection(state: State, arrival: Arrival): Rejection | undefined;
  /** Whether the state has a transition for the message, as it must for every record that is restored. */
  takes(state: State, arrival: Arrival): boolean;
  /** The state that is passed in is not changed. */
  step(state: State, arrival: Arrival): { state: State; output: Envelope[] };
  /** Makes the result of an effect into the actor's next input. */
  address(state: State, body: Body, at: number): Envelope;
}

let latestOf = { at: 0, text: '1970-01-01T00:00:00.000Z' };

/** Most messages share their millisecond with the one before, and formatting a date is slow. */
export function timestamp(at: number): string {
  if (at !== latestOf.at) latestOf = { at, text: new Date(at).toISOString() };
  return latestOf.text;
}
