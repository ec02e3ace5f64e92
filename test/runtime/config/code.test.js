import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { defineLoop, defineRole, defineTool } from '../../../src/runtime/config/define.ts';
import { load, problemsOf, warningsOf, worker } from './harness.js';

const tool = (rest = {}) => ({ name: 'send', description: 'Sends', run: () => 'sent', ...rest });
const source = (name, extra = '') => `{ name: '${name}', description: 'd', ${extra} run: () => '${name}' }`;

describe('modules', () => {
  it('load as TypeScript, ES modules or CommonJS, with zod, from a folder without packages', async () => {
    const files = {
      'lib.ts': 'export enum Answer { Yes = 42 }',
      'a.ts': `import { z } from 'zod'; import { Answer } from './lib.js';
        const parameters: z.ZodType = await Promise.resolve(z.object({ to: z.string() }));
        export default { tools: [${source('a', 'parameters,')}], roles: [{ name: '函数', n: Answer.Yes, run() { return this.n } }] };`,
      'b.js': `import { z } from 'zod';\nexport default { tools: [${source('b', 'parameters: z.object({}),')}] };`,
      'c.js': `module.exports = { tools: [${source('c')}] };`,
      'my #1 tools/d.mjs': `export default { tools: [${source('d')}] };`,
    };
    const roles = [worker('worker', { tools: ['a', 'b', 'c', 'd'] }), { name: '函数' }];
    const loop = await load({ modules: Object.keys(files).slice(1), roles }, { files });
    expect([...loop.tools.values()].map(({ run }) => run())).toEqual(['a', 'b', 'c', 'd']);
    expect([loop.definition.roles[1].runs, loop.roles.get('函数').run()]).toEqual(['function', 42]);
  });

  it('can import loopwright without installing it', async () => {
    const files = {
      'a.js': `import { scriptedModel } from 'loopwright/testing';
        export default { roles: [{ name: 'a', run: () => typeof scriptedModel }] };`,
    };
    expect((await load({ modules: ['a.js'], roles: [{ name: 'a' }] }, { files })).roles.get('a').run()).toBe(
      'function',
    );
  });

  it.each([
    [undefined, /no such file/],
    ['export default {', /cannot be loaded: .*a\.ts:1/],
    ["import 'left-out';\nexport default {};", /cannot be loaded: Cannot find package 'left-out'/],
    ['export const tools = [];', /default export must be/],
    ['export default { tool: [] };', /unknown key "tool". Did you mean "tools"/],
  ])('that hold %j are refused, without blaming the roles that use them', async (content, cause) => {
    const files = content === undefined ? {} : { 'a.ts': content };
    const roles = [worker('a', { tools: ['send'] }), { name: 'served' }];
    expect(await problemsOf({ modules: ['a.ts'], roles }, { files })).toEqual([expect.stringMatching(cause)]);
  });

  it('that throw are refused with the line', async () => {
    const files = { 'a.js': 'export {};\n\nthrow new Error("no database");' };
    expect(await problemsOf({ modules: ['a.js'] }, { files })).toEqual([
      'loop.yaml:5: module "a.js": it cannot be loaded: no database (its line 3)',
    ]);
  });

  it('warn of a function that serves no role', async () => {
    const files = { 'a.js': "export default { roles: [{ name: 'spare', run() {} }] };" };
    expect(await warningsOf({ modules: ['a.js'] }, { files })).toEqual([expect.stringMatching(/serves role "spare"/)]);
  });
});

describe('defineLoop', () => {
  it('gives the definition that the same keys give in a file', async () => {
    const keys = { name: 'same', roles: [worker(), worker('validator')], loop: { type: 'review' } };
    expect(defineLoop(keys).definition.hash).toBe((await load(keys)).definition.hash);
  });

  it('takes tools, zod schemas, model functions and function roles, and changes none of them', () => {
    const reply = () => ({ content: 'hello' });
    const send = defineTool(tool({ parameters: z.object({ to: z.string() }), calls: 0 }));
    const loop = defineLoop(
      Object.freeze({
        tools: [send],
        models: Object.freeze({ large: reply, priced: { model: reply, price: { input: 1, output: 2 } } }),
        roles: [
          Object.freeze(
            worker('a', { tools: ['send'], output: z.object({ files: z.array(z.string()) }), prompt: undefined }),
          ),
          defineRole({ name: 'b', run: ({ goal }) => goal }),
        ],
      }),
    );
    expect(loop.tools.get('send')).toBe(send);
    expect(loop.models.get('large')).toMatchObject({ call: reply, model: 'large' });
    expect(loop.models.get('priced')).toMatchObject({ call: reply, price: { input: 1, output: 2 } });
    expect(loop.definition.roles[0].output).toMatchObject({
      required: ['files'],
      properties: { files: { type: 'array' } },
    });
    expect(loop.roles.get('b').run({ goal: 'g' })).toBe('g');
  });

  it('lets a validator hold only those of your tools that read', () => {
    const roles = [worker('validator', { tools: ['send'] })];
    expect(defineLoop({ roles, tools: [tool({ effect: 'read' })] }).warnings).toEqual([]);
    expect(() => defineLoop({ roles, tools: [tool({ effect: 'idempotent' })] })).toThrow('holds nothing that writes');
  });

  it.each([
    [/"modules" is for loop files/, { modules: ['a.js'] }],
    [/run must be a function/, { roles: [{ name: 'a', run: 'x' }] }],
    [/tool "send": run is missing/, { tools: [tool({ run: undefined })] }],
    [/"needs_approval". Did you mean "needsApproval"/, { tools: [tool({ needs_approval: true })] }],
    [/effect cannot be "reed". Did you mean "read"/, { tools: [tool({ effect: 'reed' })] }],
    [/timeout must be a duration/, { tools: [tool({ timeout: 5000 })] }],
    [/needs z.object\(\) around it/, { tools: [tool({ parameters: { to: z.string() } })] }],
    [/must describe an object/, { tools: [tool({ parameters: z.string() })] }],
    [/defined twice/, { tools: [tool(), tool()] }],
    [/keeps for itself/, { tools: [tool({ name: 'final_answer' })] }],
    [/unknown tool "sned". Did you mean "send"/, { tools: [tool()], roles: [worker('a', { tools: ['sned'] })] }],
  ])('refuses with %s', (cause, keys) => {
    expect(() => defineLoop({ roles: [worker()], ...keys })).toThrow(cause);
  });
});
