/** Turns whatever a tool returns or throws into plain, well-formed JSON, free of secrets and within the size limit. */
import { BOUNDS } from '../../../protocol/bounds.ts';
import { roundingProblem } from '../../../protocol/integers.ts';
import { isObject } from '../../../protocol/json.ts';
import { failed, succeeded, type ToolResult } from '../../../protocol/steps.ts';
import { clip } from '../../../protocol/text.ts';
import type { Redactor } from '../../common/secrets.ts';

/** Room for the marker that a cut adds. */
const TRUNCATION_MARKER_CHARS = 64;
/** The record around a result adds levels of its own. */
const MAX_RESULT_DEPTH = BOUNDS.nesting - 10;
/** A string that does not fit leaves some room, so that a long `stdout` does not push out the `code` after it. */
const TRUNCATED_STRING_SHARE = 0.9;

/** Converts the objects that JSON has no form for. */
function toJsonCompatible(value: object): unknown {
  if (value instanceof Error) return { name: value.name, message: value.message };
  if (value instanceof Set) return [...value];
  if (value instanceof Map) {
    return [...value.keys()].every((key) => typeof key === 'string') ? Object.fromEntries(value) : [...value];
  }
  if (value instanceof ArrayBuffer) return toJsonCompatible(new Uint8Array(value));
  if (value instanceof Uint8Array) return { base64: Buffer.from(value).toString('base64') };
  return 'toJSON' in value && typeof value.toJSON === 'function' ? value.toJSON() : value;
}

/** Copies a value as plain JSON. It stops at the size limit, so its cost is bounded whatever the size of the value. */
class BoundedJsonCopier {
  truncated = false;
  #charsLeft: number = BOUNDS.toolResultChars - TRUNCATION_MARKER_CHARS;
  readonly #ancestors = new Set<object>();

  constructor(private readonly redactor: Redactor) {}

  of(value: unknown): unknown {
    if (typeof value !== 'object' || value === null) return this.#scalar(value);
    if (this.#ancestors.has(value)) return this.#text('[circular]');
    if (this.#ancestors.size >= MAX_RESULT_DEPTH) return this.#marker('nested too deeply');
    this.#ancestors.add(value);
    this.#charsLeft -= 3;
    const copy = this.#contents(toJsonCompatible(value));
    this.#ancestors.delete(value);
    return copy;
  }

  #contents(value: unknown): unknown {
    if (Array.isArray(value)) return this.#array(value);
    return isObject(value) ? this.#object(value) : this.#scalar(value);
  }

  #scalar(value: unknown): unknown {
    if (typeof value === 'string' || typeof value === 'bigint') return this.#text(String(value));
    let plain: number | boolean | null = typeof value === 'boolean' ? value : null;
    // Adding zero turns -0 into the 0 that would be read back.
    if (typeof value === 'number' && Number.isFinite(value)) plain = value + 0;
    this.#charsLeft -= String(plain).length + 1;
    return plain;
  }

  #text(source: string): string {
    let text = this.redactor.text(source);
    if (text.length > Math.max(this.#charsLeft, TRUNCATION_MARKER_CHARS)) {
      this.truncated = true;
      const share = this.#ancestors.size === 0 ? 1 : TRUNCATED_STRING_SHARE;
      text = clip(text, Math.max(0, Math.floor(this.#charsLeft * share)));
    }
    this.#charsLeft -= text.length + 3;
    return text.toWellFormed();
  }

  #array(items: unknown[]): unknown[] {
    const copy: unknown[] = [];
    while (copy.length < items.length && this.#charsLeft > 0) copy.push(this.of(items[copy.length]));
    if (copy.length < items.length) copy.push(this.#marker(`${items.length - copy.length} more items`));
    return copy;
  }

  #object(fields: Record<string, unknown>): unknown {
    const keys = Object.keys(fields);
    const entries: [string, unknown][] = [];
    for (const [index, key] of keys.entries()) {
      if (this.#charsLeft <= 0) {
        entries.push(['…', this.#marker(`${keys.length - index} more keys`)]);
        break;
      }
      const child = fields[key];
      if (child !== undefined && typeof child !== 'function') entries.push([this.#text(key), this.of(child)]);
    }
    return Object.fromEntries(entries);
  }

  #marker(what: string): string {
    const marker = `… [cut: ${what}]`;
    this.truncated = true;
    this.#charsLeft -= marker.length + 3;
    return marker;
  }
}

/** Describes a thrown value. Only messages are read: an error may hold a socket, or a request with its key. */
export function describeThrown(thrown: unknown): string {
  try {
    if (!isObject(thrown)) return String(thrown);
    const { message, code, name, cause } = thrown;
    const words = [message, code, name].find((field) => typeof field === 'string' && field !== '');
    const reason = typeof words === 'string' ? words : JSON.stringify(thrown);
    return cause instanceof Error && !reason.includes(cause.message) ? `${reason}: ${cause.message}` : reason;
  } catch {
    return 'The tool threw a value that cannot be shown.';
  }
}

/**
 * A user's returned value is the data of a success, unless it is an observation: `status` with `data`, `error_message`
 * or both, and no other key.
 */
export function toToolResult(returned: unknown): ToolResult {
  if (!isObject(returned)) return succeeded(returned);
  const { status, data = null, error_message = null, ...others } = returned;
  const isObservation =
    (status === 'success' || status === 'partial' || status === 'error') &&
    (error_message === null || typeof error_message === 'string') &&
    ('data' in returned || 'error_message' in returned) &&
    Object.keys(others).length === 0;
  return isObservation ? { status, data, error_message } : succeeded(returned);
}

/** Redacts before truncating, which could otherwise leave the first half of a secret. */
export function sanitizeMessage(message: string, redactor: Redactor): string {
  return clip(redactor.text(message), BOUNDS.errorChars).toWellFormed();
}

export function sanitizeResult({ status, data, error_message }: ToolResult, redactor: Redactor): ToolResult {
  const copy = new BoundedJsonCopier(redactor);
  try {
    const plain = copy.of(data);
    // The call has had its effect, so a result with a rounded number is kept, with a warning.
    const rounding = roundingProblem(plain);
    const message = rounding ? `${error_message ?? ''} In the tool's result, ${rounding}.`.trim() : error_message;
    return {
      data: plain,
      status: (copy.truncated || rounding) && status === 'success' ? 'partial' : status,
      error_message: message === null ? null : sanitizeMessage(message, redactor),
    };
  } catch (error) {
    return failed(sanitizeMessage(`The tool ran, but its result cannot be read: ${describeThrown(error)}`, redactor));
  }
}
