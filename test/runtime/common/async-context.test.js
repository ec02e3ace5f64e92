/** One request's `AsyncLocalStorage` context never reaches another's task. */
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { onBothBuses } from '../../support/runtime.js';

const script = fileURLToPath(new URL('requests.js', import.meta.url));

onBothBuses('tasks that are run and submitted from different contexts', (newWorld) => {
  it('show none of them to a tool, a role function or a model function', async () => {
    const { stdout } = await promisify(execFile)(process.execPath, [script, JSON.stringify(newWorld().options())]);
    const times = (length, value) => Array(length).fill(value);
    expect(JSON.parse(stdout)).toEqual({
      statuses: times(40, 'succeeded'),
      tool: times(40, null),
      role: times(40, null),
      model: times(80, null),
    });
  });
});
