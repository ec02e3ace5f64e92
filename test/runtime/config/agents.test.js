import { expect, it } from 'vitest';
import { defineLoop } from '../../../src/index.ts';

const loopOf = (role, keys) => defineLoop({ name: 'agents', roles: [{ name: 'coder', ...role }], ...keys });
const requiring = (agent, tool) => loopOf({ agent, model: 'large' }, { approvals: { require: [tool] } });

it('pins that an agent serves the role, and keeps its command out of the definition', () => {
  const { definition } = loopOf({ agent: { command: ['my-agent'], env: { NAME: 'value' } }, model: 'large' });
  expect(definition.roles).toMatchObject([{ runs: 'agent', model: 'large' }]);
  expect(JSON.stringify(definition)).not.toContain('my-agent');
});

it('takes an approval only where the agent can be made to ask', () => {
  expect(() => requiring('claude', 'coder.execute')).not.toThrow();
  expect(() => requiring('codex', 'coder.execute')).toThrow('codex cannot be made to ask');
  expect(() => requiring('opencode', 'coder.think')).toThrow('It can ask about: execute, edit, fetch');
  expect(() => requiring('claude', 'coder.exceute')).toThrow('Did you mean "execute"?');
});

it('needs a model, or else a network, where it warns that budgets are blind', () => {
  expect(() => loopOf({ agent: 'claude' })).toThrow('needs a "model" for its agent');
  const { warnings } = loopOf({ agent: 'claude', sandbox: { network: ['api.anthropic.com'] } });
  expect(warnings.join()).toContain("cannot see the agent's spending");
});

it('refuses an unknown agent, and a second way to serve the role', () => {
  expect(() => loopOf({ agent: 'claud', model: 'large' })).toThrow('claude');
  expect(() => loopOf({ agent: 'claude', model: 'large', command: ['x'] })).toThrow('"agent" and "command"');
});
