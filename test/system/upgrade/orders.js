/** A loop whose tasks stop for an approval after each leg of work, and a scripted model that counts all that they do. */
import { callTool, finalAnswer } from '../../../dist/testing/index.js';

const TOOLS = `
  const tool = (name, effect, run) => ({ name, effect, description: name, parameters: { type: 'object', additionalProperties: true }, run });
  const external = (name) => tool(name, 'external', async ({ leg }, { taskId }) => {
    const body = JSON.stringify({ effect: [taskId, name, leg].join(' ') });
    return (await fetch(process.env.OPENAI_BASE_URL, { method: 'POST', body })).text();
  });
  const broken = tool('broken', 'read', ({ way }) => { throw new Error('broken in way ' + way); });
  export default { tools: [external('charge'), external('notify'), broken] };`;

const LOOP = {
  name: 'orders',
  models: { large: { stream: false } },
  modules: ['tools.js'],
  approvals: { allow: ['notify', 'broken'] },
  roles: [
    { name: 'clerk', model: 'large', tools: ['charge', 'notify', 'broken', 'read_blackboard', 'write_blackboard'] },
    { name: 'validator', model: 'large' },
  ],
  loop: { type: 'review' },
};

const OUTAGE = 'outage';
const DRAFT = finalAnswer('a-draft');
export const OUTPUT = 'order-complete';
const FINDING = 'finish-the-order';

/** What a task does in a leg, before the charge that ends it. Every task does each, and starts at another one. */
const WORK = [
  (leg) => [callTool('notify', { leg })],
  (leg) => [callTool('write_blackboard', { key: 'leg', value: leg }), callTool('read_blackboard', { key: 'leg' })],
  (leg) => [{ ...callTool('notify', { leg }), [OUTAGE]: true }],
  () => ['a', 'b', 'c'].map((way) => callTool('broken', { way })),
  () => [DRAFT],
];
const LEGS = WORK.length;

function repliesOf(number) {
  const legs = WORK.flatMap((_, leg) => [...WORK[(number + leg) % LEGS](leg), callTool('charge', { leg })]);
  return [...legs, finalAnswer(OUTPUT)];
}

const idOf = (number) => `order-${number}`;

/** `project` is for `makeProject`. `effects` and `calls` grow as it is used, and `wanted` has what they must come to. */
export function makeOrders(count) {
  const numbers = [...Array(count).keys()];
  const [effects, calls, refused] = [[], [], new Set()];

  function model({ effect, tools, messages }) {
    if (effect) return { status: 200, body: `receipt ${effects.push(effect)}` };
    const text = messages.map(({ content }) => content).join('\n');
    const number = Number(/Fill order (\d+)/.exec(text)[1]);
    if (!tools.some((tool) => tool.function.name === 'charge')) {
      const pass = text.includes(OUTPUT);
      calls.push(`${idOf(number)} ${pass ? 'pass' : 'rejection'}`);
      return finalAnswer({ pass, findings: pass ? [] : [{ problem: FINDING }] });
    }
    const replies = repliesOf(number);
    const roundStart = text.includes(FINDING) ? replies.indexOf(DRAFT) + 1 : 0;
    const place = roundStart + messages.filter(({ role }) => role === 'tool').length;
    const { [OUTAGE]: failsOnce, ...reply } = replies[place];
    if (failsOnce && !refused.has(number)) {
      refused.add(number);
      return { status: 503, body: { error: { message: 'busy' } } };
    }
    calls.push(`${idOf(number)} step ${place}`);
    return reply;
  }

  const effectsOf = (number) =>
    repliesOf(number).flatMap(({ tool_calls: [{ function: called }] }) =>
      ['charge', 'notify'].includes(called.name)
        ? `${idOf(number)} ${called.name} ${JSON.parse(called.arguments).leg}`
        : [],
    );
  const callsOf = (number) =>
    [...repliesOf(number).map((_, place) => `step ${place}`), 'rejection', 'pass'].map(
      (call) => `${idOf(number)} ${call}`,
    );
  const batch = numbers.map((number) => JSON.stringify({ id: idOf(number), goal: `Fill order ${number}` })).join('\n');
  return {
    project: { loop: LOOP, files: { 'tools.js': TOOLS, 'batch.jsonl': batch }, model },
    ids: numbers.map(idOf),
    effects,
    calls,
    wanted: { effects: numbers.flatMap(effectsOf).sort(), calls: numbers.flatMap(callsOf).sort() },
  };
}
