/** Loops with scripted models, for the tests of what a service needs. */
import { onTestFinished } from 'vitest';
import { defineLoop } from '../../../src/index.ts';
import { openCore } from '../../../src/runtime/core/open.ts';
import { scriptedModel } from '../../../src/testing/index.ts';

/** One role, which gives these replies in each assignment. */
export function desk(replies, { tools = [], builtIn = [], roles = [], ...rest } = {}) {
  const model = scriptedModel(replies, { per: 'assignment' });
  const loop = defineLoop({
    name: 'desk',
    task: 'Help',
    models: { script: model },
    roles: [{ name: 'clerk', model: 'script', tools: [...tools.map(({ name }) => name), ...builtIn] }, ...roles],
    loop: { type: 'pipeline' },
    tools,
    ...rest,
  });
  return { loop, model };
}

export const withFunction = (run, rest) =>
  defineLoop({ name: 'desk', roles: [{ name: 'clerk', run }], loop: { type: 'pipeline' }, ...rest });

/** The bus, as another program would use it. */
export async function busOf(world) {
  const core = await openCore(world.options());
  onTestFinished(() => core.close());
  const publish = (kind, message) =>
    core.bus.send([{ kind: 'mail', mailbox: { kind, loop: 'desk' }, data: JSON.stringify(message) }]);
  return { bus: core.bus, publish };
}

export const idsOf = (outcomes) => outcomes.map(({ task_id }) => task_id);
