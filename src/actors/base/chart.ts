/**
 * Binds plain functions into an XState machine. An actor's first action on a message makes a draft of its data, and the
 * guards and actions that follow read and change that draft, so the snapshot that was passed in stays as it was.
 */
import type { MessageType } from '../../protocol/envelope.ts';
import type { Arrival } from './actor.ts';

/** What each type of message does to the draft. A missing type does not compile. */
export type Handlers<Draft, Types extends MessageType> = { [T in Types]: (draft: Draft, event: Arrival<T>) => void };

export function handle<Draft, Types extends MessageType>(
  handlers: Handlers<Draft, Types>,
  draft: Draft,
  event: Arrival,
): void {
  const handler: unknown = Reflect.get(handlers, event.type);
  if (typeof handler === 'function') handler(draft, event);
}

export function mapValues<Name extends string, From, To>(
  table: Record<Name, From>,
  map: (value: From) => To,
): Record<Name, To>;
export function mapValues<From, To>(table: Record<string, From>, map: (value: From) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(table).map(([name, value]) => [name, map(value)]));
}
