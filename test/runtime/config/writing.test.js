import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { defineLoop } from '../../../src/runtime/config/define.ts';
import { loadLoop } from '../../../src/runtime/config/load.ts';
import { tempFolder } from '../../support/runtime.js';
import { load, problemsOf } from './harness.js';

const CLEAN = `task: 写报告
roles:
  - name: 作者
    model: large
    tools: [read_file]
    prompt: |
      One.
      Two.
  - name: validator
    model: large
loop: { type: review, max_rounds: 3 }
`;
const ROLE = 'roles:\n  - { name: worker, model: large }\n';

describe('a file gives the same loop', () => {
  it.each([
    ['with a byte order mark', `\uFEFF${CLEAN}`],
    ['with CRLF', CLEAN.replaceAll('\n', '\r\n')],
    ['as UTF-16', Buffer.from(`\uFEFF${CLEAN}`, 'utf16le')],
    ['with comments and document markers', `# A team\n---\n${CLEAN.replace('large', 'large\t# why')}...\n`],
    ['as JSON indented with tabs', JSON.stringify({ $schema: 'loop.schema.json', ...parse(CLEAN) }, null, '\t')],
    ['with anchors', `x-base: &base { model: large }\n${CLEAN.replaceAll('model: large', '<<: *base')}`],
    [
      'with empty values',
      `name:\nmodels:\nlimits:\n  max_cost:\n${CLEAN.replace('    tools', '    handoff:\n    tools')}`,
    ],
    ['with a quoted number', CLEAN.replace('3', '"3"')],
    ['with one item in place of a list', CLEAN.replace('[read_file]', 'read_file')],
  ])('%s', async (_, content) => {
    const [clean, loop] = await Promise.all([load(CLEAN), load(content)]);
    expect([loop.task, loop.definition]).toEqual(['写报告', clean.definition]);
  });
});

it('keeps a number that stands for text as it was typed, and leaves schemas and params alone', async () => {
  const loop = await load(`name: 007
models: { large: { model: 4.10, stream: yes, params: { temperature: 1.0, stop: null } } }
roles:
  - { name: 1, command: [sleep, 0.50], output: { const: null } }
  - { name: validator, checks: [true] }`);
  expect(loop.definition).toMatchObject({ name: '007', roles: [{ name: '1', output: { const: null } }, {}] });
  expect(loop.models.get('large')).toMatchObject({
    model: '4.10',
    stream: true,
    params: { temperature: 1, stop: null },
  });
  expect(loop.roles.get('1').command).toEqual(['sleep', '0.50']);
  expect(loop.roles.get('validator').checks[0].run).toBe('true');
});

describe('an error', () => {
  it('names every problem at once, in order, with its line and the nearest word', async () => {
    const problems = await problemsOf(`tsak: x
roles:
  - name: writer
    modle: large
    tools:
      - read_file
      - wirte_file
  - { name: checker, kind: validater, model: lrage }
loop: { type: reveiw, stages: [writter] }
max_steps: 3`);
    expect(problems).toEqual([
      'loop.yaml:1: the top level has unknown key "tsak". Did you mean "task"?',
      'loop.yaml:4: role "writer" has unknown key "modle". Did you mean "model"?',
      'loop.yaml:7: role "writer" lists unknown tool "wirte_file". Did you mean "write_file"?',
      'loop.yaml:8: role "checker": kind cannot be "validater". Did you mean "validator"?',
      'loop.yaml:8: role "checker" names unknown model "lrage". Did you mean "large"?',
      'loop.yaml:9: loop.type cannot be "reveiw". Did you mean "review"?',
      'loop.yaml:9: a stage names unknown role "writter". Did you mean "writer"?',
      'loop.yaml:10: the top level has unknown key "max_steps". It belongs under "limits".',
    ]);
  });

  it.each([
    ['', 1, /the loop is empty/],
    ['- a', 1, /must be a map/],
    ['task: x', 1, /roles is missing/],
    ['roles: []', 1, /roles is empty/],
    ['roles:\n\t- name: a', 2, /indented with a tab/],
    ['roles:\n  - name: a\n     model: large', 2, /indented further/],
    ['roles:\n  - name: a\n    model: [large]', 3, /model must be text, not a list/],
    ['roles:\n  - { name:a, model: large }', 2, /a plain colon and a space/],
    ['roles:\n  - { name: a, model: large, prompt: read it, then write }', 2, /comma in it needs quotes/],
    [`${ROLE}task: a\ntask: b`, 4, /"task" is a duplicate/],
    [`${ROLE}task: fix: this`, 3, /needs quotes/],
    [`${ROLE}task: "fix\nname: a\nlimits:`, 3, /never closed/],
    [`${ROLE}task：写报告`, 3, /full-width colon/],
    [`name:\u00a0a\n${ROLE}`, 1, /no-break/],
    [`${ROLE}workspace: { share: [**/data] }`, 3, /starts with \* needs quotes/],
    [`${ROLE}  - name: validator\n    checks:\n      - ! grep TODO x`, 5, /starts with ! needs quotes/],
    [`${ROLE}models: { a: { model: $\{X} } }`, 3, /a variable needs quotes/],
    [`${ROLE}---\n${ROLE}`, 3, /second YAML document/],
    [`${ROLE}limits: { tool_timeout: 30 }`, 3, /must be a duration such as/],
    [`${ROLE}limits: { lease: 0s }`, 3, /longer than 0/],
    [`${ROLE}loop: { max_rounds: 0 }`, 3, /at least 1/],
    [`${ROLE}mcp: { a: { command: npx server } }`, 3, /must be a list of the program/],
    [`${ROLE}models: { a: { base_url: "localhost:80" } }`, 3, /starts with http/],
    [`x-a: &a { modle: large }\nroles:\n  - name: a\n    <<: *a`, 1, /Did you mean "model"/],
    ['&a { roles: *a }', 1, /holds itself/],
    [Buffer.from(`${ROLE}task: café`, 'latin1'), 3, /Save the file as UTF-8/],
  ])('in %j is one line that names the cause', async (content, line, cause) => {
    const problems = await problemsOf(content);
    expect(problems).toEqual([expect.stringMatching(cause)]);
    expect(problems[0]).toMatch(`loop.yaml:${line}: `);
  });

  it('says when there is no file', async () => {
    const folder = tempFolder({});
    await expect(loadLoop(`${folder}/loop.yaml`)).rejects.toThrow(`${folder}/loop.yaml: there is no such file.`);
    await expect(loadLoop(folder)).rejects.toThrow('it is a folder');
  });

  it("shows the file's text as text", async () => {
    expect((await problemsOf(`${ROLE}"\\e[2J\\x9b": 1`)).join()).not.toMatch(/\p{Cc}/u);
  });

  it('is never a crash and never empty, whatever stands in for a value', () => {
    const base = {
      models: { a: { price: { input: 1, output: 1 }, fallback: 'large' } },
      mcp: { s: { command: ['x'], env: { A: 'b' } } },
      search: { provider: 'brave' },
      workspace: { path: '.', protect: ['a'] },
      roles: [
        { name: 'w', model: 'a', tools: ['s.*'], output: { type: 'object' }, examples: [{ good: {} }] },
        { name: 'validator', checks: [{ run: 'x' }] },
      ],
      loop: {
        type: 'machine',
        initial: 's',
        states: {
          s: { role: 'w', for_each: 'input.a', next: 't' },
          t: { roles: ['validator'], next: { pass: 'done', fail: 's' } },
        },
      },
    };
    const slots = (holder) =>
      Object.entries(holder).flatMap(([key, value]) => [
        [holder, key],
        ...(typeof value === 'object' ? slots(value) : []),
      ]);
    const value = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom(undefined, null, '', [], {}, 'constructor'));
    const edits = fc.array(fc.tuple(fc.nat(slots(base).length - 1), value), { minLength: 1, maxLength: 3 });
    const property = fc.property(edits, (chosen) => {
      const input = structuredClone(base);
      const all = slots(input);
      for (const [slot, junk] of chosen) all[slot][0][all[slot][1]] = junk;
      try {
        defineLoop(input);
      } catch (error) {
        expect(`${error.name} ${error.message}`).toMatch(/^UsageError defineLoop: \S/);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});
