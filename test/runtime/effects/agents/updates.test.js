import { expect, it } from 'vitest';
import { Updates } from '../../../../src/runtime/effects/agents/acp/updates.ts';

it.each(['terminal_output', 'terminal_output_delta'])("keeps a command's output that comes as %s", (key) => {
  const steps = [];
  const updates = new Updates((step) => steps.push(step));
  const call = { sessionUpdate: 'tool_call_update', toolCallId: '1' };
  updates.take({ ...call, sessionUpdate: 'tool_call', kind: 'execute', title: 'npm test' });
  for (const data of ['1 test', 7, ' failed']) updates.take({ ...call, _meta: { [key]: { data } } });
  updates.take({ ...call, status: 'failed', rawOutput: { exit_code: 1 } });
  expect(steps).toMatchObject([{ result: { status: 'error', error_message: '1 test failed' } }]);
});
