/** Takes secrets out of what users and external roles tell a supervisor, and leaves the message's structure alone. */
import { type Body, Header } from '../../protocol/envelope.ts';
import { isObject } from '../../protocol/json.ts';
import type { Redactor } from '../common/secrets.ts';

/** Fields that name or count something. Any other, known or not, is the sender's own text or data. */
const STRUCTURAL_KEYS = new Set([
  ...Object.keys(Header.shape),
  ...'type kind name tool status effect trigger decision question next_agent_id expires_at tree usage repeat'.split(
    ' ',
  ),
]);
/** Fields that hold more of both. */
const NESTED_KEYS = new Set(['payload', 'checks', 'handoff', 'questions', 'observation']);

export function redactMail<Message extends Body>(message: Message, redactor: Redactor): Message {
  function redactFields<T>(value: T): T;
  function redactFields(value: unknown): unknown {
    if (Array.isArray(value)) return value.map(redactFields);
    if (!isObject(value)) return redactor.value(value);
    const fields = Object.entries(value).map(([name, field]) => {
      if (STRUCTURAL_KEYS.has(name)) return [name, field];
      return [name, NESTED_KEYS.has(name) ? redactFields(field) : redactor.value(field)];
    });
    return Object.fromEntries(fields);
  }
  return redactFields(message);
}
