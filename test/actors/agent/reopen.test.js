/** The order of the supervisor's messages to an assignment counts, and not the order in which they arrive. */
import { expect, it } from 'vitest';
import { agentActor } from '../../../src/actors/agent/actor.ts';
import { arrivalOf } from '../../../src/actors/base/actor.ts';

const role = { name: 'worker', kind: 'executor', runs: 'function', tools: [] };
const budget = { steps: 1, max_steps: 1, role_timeout: 1000 };
const assignment = { goal: 'Go', input: null, context: {}, role, budget, max_retries: 0, tool_timeout: 1000 };
const PAYLOADS = {
  assignment,
  revoke: { reason: 'The task has ended' },
  reopen: { type: 'assignment', id: 'a1', key: 'a1', version: 1, payload: assignment },
};

it.each([
  ['revoke s3, reopen s5', 'thinking'],
  ['reopen s5, revoke s3', 'thinking'],
  ['revoke s3, revoke s7, reopen s5', 'closed'],
  ['assignment a1, revoke s3, revoke s7, reopen s5', 'closed'],
  ['assignment a1, revoke s3, reopen s5, revoke s3', 'thinking'],
])('after %s, is %s', (messages, expected) => {
  const state = messages.split(', ').reduce((before, message) => {
    const [type, id] = message.split(' ');
    const envelope = { id, type, payload: PAYLOADS[type], task_id: 't', from: 'supervisor', assignment_id: 'a1' };
    return agentActor.step(before, arrivalOf(envelope, 0)).state;
  }, agentActor.initial);
  expect(state.value).toBe(expected);
});
