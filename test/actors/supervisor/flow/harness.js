/** Scripted models (test doubles) and small readers that the tests of flows share. */
import { callTool, finalAnswer, scriptedModel } from '../../../../src/testing/index.ts';
import { payloadsOf, textOf } from '../../../support/runtime.js';

export const PASS = finalAnswer({ pass: true, findings: [] });
export const rejection = (problem, score) => finalAnswer({ pass: false, score, findings: [{ problem }] });
export const write = (path, content) => callTool('write_file', { path, content });
export const move = (role, goal, more) => ['dispatch', { role, goal, reason: `${role} is next`, ...more }];
export const dispatch = (...args) => callTool(...move(...args));

/** A model that gives these replies in every assignment. */
export const always = (...replies) => scriptedModel(replies, { per: 'assignment' });

/** A loop's `models` and `roles`, from `{name: model}` or `{name: {model, ...keys}}`. */
export function team(members) {
  const entries = Object.entries(members).map(([name, given], index) => {
    const { model, ...keys } = typeof given === 'function' ? { model: given } : given;
    return { model, role: { name, ...keys, ...(model && { model: `m${index}` }) } };
  });
  return {
    task: 'Do the work',
    models: Object.fromEntries(entries.flatMap(({ model, role }) => (model ? [[role.model, model]] : []))),
    roles: entries.map(({ role }) => role),
  };
}

/** The text that a request fences under this label. */
export const fenced = (request, label) =>
  textOf(request).split(`source="${label}">\n`)[1]?.split('\n</untrusted_data>')[0];

export const movesIn = (request) =>
  [
    ...textOf(request)
      .split('## Your moves')[1]
      .split('\n\n')[0]
      .matchAll(/^- (.+?): /gm),
  ].map(([, name]) => name);

export async function statesOf(runtime, id) {
  return (await payloadsOf(runtime, id, 'transition')).filter(({ refused }) => !refused).map(({ to }) => to);
}

export async function refusalsOf(runtime, id) {
  return (await payloadsOf(runtime, id, 'transition')).filter(({ refused }) => refused).map(({ reason }) => reason);
}

/** `await meet()` resolves once so many callers are waiting: they can only get there by running at the same time. */
export function meeting(count) {
  let arrived = 0;
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return () => {
    if (++arrived === count) open();
    return opened;
  };
}
