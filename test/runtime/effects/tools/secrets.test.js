import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { redactor } from '../../../../src/runtime/common/secrets.ts';

const SECRET = 'sk-a/b+c"d é?>>~(1234';
const { text, value } = redactor([SECRET]);

describe('the redactor', () => {
  it.each([
    ['as it is', SECRET],
    ['URL-encoded', encodeURIComponent(SECRET)],
    ['as a form field', new URLSearchParams({ k: SECRET }).toString().slice(2)],
    ['JSON-escaped', JSON.stringify(SECRET).slice(1, -1)],
    ['JSON-escaped to ASCII', 'sk-a/b+c\\"d \\u00e9?>>~(1234'],
    ['in base64', Buffer.from(SECRET).toString('base64')],
  ])('replaces a secret written %s', (_how, form) => {
    expect(text(`a ${form} b ${form}`)).toBe('a [redacted] b [redacted]');
  });

  it('finds a secret at any offset inside longer base64', () => {
    const around = fc.tuple(fc.string(), fc.string(), fc.constantFrom('base64', 'base64url'));
    const property = fc.property(around, ([before, after, encoding]) => {
      expect(text(Buffer.from(before + SECRET + after).toString(encoding))).toContain('[redacted]');
    });
    fc.assert(property, { seed: 1 });
  });

  it('replaces the longer of two secrets whole', () => {
    expect(redactor(['token-123', 'token-123-and-more']).text('token-123-and-more')).toBe('[redacted]');
  });

  it('replaces in keys and values, and copies only what changes', () => {
    const given = { [SECRET]: [1, `x${SECRET}`], clean: { list: [null, 'plain text'] } };
    const result = value(given);
    expect(result).toEqual({ '[redacted]': [1, 'x[redacted]'], clean: given.clean });
    expect(result.clean).toBe(given.clean);
    expect(given[SECRET][1]).toBe(`x${SECRET}`);
  });

  it('does not take a placeholder key for a secret', () => {
    expect(redactor(['', 'test', 'ollama']).text('run_test on ollama')).toBe('run_test on ollama');
  });
});
