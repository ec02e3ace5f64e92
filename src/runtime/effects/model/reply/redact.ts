import { isObject } from '../../../../protocol/json.ts';
import type { AssistantPart } from '../../../../protocol/message.ts';
import type { Redactor } from '../../../common/secrets.ts';

/** Fields that say what a part is, and opaque ones that a provider wants back byte for byte. */
const VERBATIM_FIELDS = new Set(
  'role type id call_id status phase format signature thought_signature thoughtSignature encrypted_content'.split(' '),
);

const isEncrypted = ({ type }: Record<string, unknown>) => /encrypted|redacted/.test(String(type));

/**
 * Takes a reply, or its parts. A signed item whose text holds a secret is left out of its list whole: changed, it would
 * fail its signature. The caller must not run calls from the result unless the original's arguments held no secret.
 */
export function redactReply<Value>(given: Value, tools: string[], redactor: Redactor): Value {
  const isSignedSecret = (item: unknown) =>
    isObject(item) && typeof item.signature === 'string' && JSON.stringify(redact(item)) !== JSON.stringify(item);

  function redactField(owner: Record<string, unknown>, key: string): unknown {
    const value = owner[key];
    if (key === 'arguments') return redactor.value(value);
    const isKept =
      typeof value === 'string' &&
      (VERBATIM_FIELDS.has(key) || (key === 'data' && isEncrypted(owner)) || (key === 'name' && tools.includes(value)));
    return isKept ? value : redact(value);
  }

  function redact<T>(value: T): T;
  function redact(value: unknown): unknown {
    if (Array.isArray(value)) return value.filter((item) => !isSignedSecret(item)).map(redact);
    if (!isObject(value)) return redactor.value(value);
    return Object.fromEntries(Object.keys(value).map((key) => [key, redactField(value, key)]));
  }

  return redact(given);
}

/** If one of the provider's items must be left out, all are: the later ones are signed together with it. */
export function redactParts(parts: AssistantPart[], tools: string[], redactor: Redactor): AssistantPart[] {
  const items = parts.flatMap((part) => (part.type === 'provider' ? [part.item] : []));
  const isWhole = redactReply(items, tools, redactor).length === items.length;
  const kept = parts.filter(({ type }) => isWhole || type !== 'provider');
  return redactReply(kept, tools, redactor);
}

/** Passes streamed text on, holding back an end that may be the start of a secret until more has come. */
export function redactStream(redactor: Redactor, onText: (text: string) => void): (more: string) => void {
  let held = '';
  return (more) => {
    held += more;
    const length = redactor.settledLength(held);
    if (length > 0) onText(redactor.text(held.slice(0, length)));
    held = held.slice(length);
  };
}
