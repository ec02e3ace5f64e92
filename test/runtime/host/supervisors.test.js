/** Which tasks a process keeps in memory. */
import { expect, it } from 'vitest';
import { Supervisors } from '../../../src/runtime/host/supervisors.ts';

it('caches only the latest thousand waiting tasks, and drops no running one for them', async () => {
  const supervisors = new Supervisors({ bus: { read: async () => [] } }, () => {});
  const leaveAs = (id, value) =>
    supervisors.withJournal(id, async (journal) => {
      journal.state = { ...journal.state, value };
    });
  const isCached = async (id) => (await supervisors.lookIfCached(id)) !== undefined;

  await leaveAs('busy', 'running');
  await leaveAs('w0', 'running');
  for (let number = 0; number <= 1000; number++) await leaveAs(`w${number}`, 'waiting');

  expect(await Promise.all(['busy', 'w0', 'w1', 'w1000'].map(isCached))).toEqual([true, false, true, true]);
});
