/** Takes secrets out of a model's reply, without rewriting its structure or what its provider has signed. */
import type { AssistantMessage } from '../../../../protocol/chat.ts';
import { isObject } from '../../../../protocol/json.ts';
import type { Redactor } from '../../../common/secrets.ts';

/** Fields that say what a part is, and opaque ones that a provider wants back byte for byte. */
const KEPT_FIELDS = new Set(
  'role type id format signature thought_signature thoughtSignature encrypted_content'.split(' '),
);

const isEncrypted = ({ type }: Record<string, unknown>) => /encrypted|redacted/.test(String(type));

/**
 * A signed item whose text holds a secret is left out whole: changed, it would fail its signature. The caller must not
 * run calls from the result unless the original's arguments held no secret.
 */
export function redactReply(message: AssistantMessage, tools: string[], redactor: Redactor): AssistantMessage {
  const isSignedSecret = (item: unknown) =>
    isObject(item) && typeof item.signature === 'string' && JSON.stringify(redact(item)) !== JSON.stringify(item);

  function redactField(owner: Record<string, unknown>, key: string): unknown {
    const value = owner[key];
    if (key === 'arguments') return redactor.value(value);
    const isKept =
      typeof value === 'string' &&
      (KEPT_FIELDS.has(key) || (key === 'data' && isEncrypted(owner)) || (key === 'name' && tools.includes(value)));
    return isKept ? value : redact(value);
  }

  function redact<T>(value: T): T;
  function redact(value: unknown): unknown {
    if (Array.isArray(value)) return value.filter((item) => !isSignedSecret(item)).map(redact);
    if (!isObject(value)) return redactor.value(value);
    return Object.fromEntries(Object.keys(value).map((key) => [key, redactField(value, key)]));
  }

  return redact(message);
}

/** Passes streamed text on, holding back an end that may be the start of a secret until more has come. */
export function redactStream(redactor: Redactor, onText: (text: string) => void) {
  let held = '';
  function release(length: number): void {
    if (length > 0) onText(redactor.text(held.slice(0, length)));
    held = held.slice(length);
  }
  return {
    write(more: string): void {
      held += more;
      release(redactor.settledLength(held));
    },
    end: () => release(held.length),
  };
}
