/**
 * The loops that the simulator runs. Their models are scripts: a list of replies for each role, of which a request gets
 * the one after those that it already holds. `moves` is every legal transition, written by hand.
 */

const calls = (...list) => ({
  role: 'assistant',
  content: '',
  tool_calls: list.map(([name, args = {}], index) => ({
    id: `call_${index}`,
    type: 'function',
    function: { name, arguments: JSON.stringify(args) },
  })),
});
const call = (name, args) => calls([name, args]);
const answer = (value) => call('final_answer', { answer: value });
const append = (value) => call('write_blackboard', { key: 'items', value, append: true });
const REJECTION = { pass: false, findings: [{ problem: 'too short' }] };
const READ_ITEMS = call('read_blackboard', { key: 'items' });

/** Only `pay` needs approval. */
export const TOOLS = { lookup: 'read', save: 'idempotent', send: 'external', pay: 'external' };
export const TOKENS_PER_CALL = 100;

const role = (name, more) => ({
  name,
  model: name,
  tools: [...Object.keys(TOOLS), 'read_blackboard', 'write_blackboard', 'ask_human'],
  ...more,
});

const contender = (name) => [
  append(name),
  READ_ITEMS,
  call('write_blackboard', { key: 'owner', value: name }),
  answer(name),
];

const forEach = (limits, raised) => ({
  roles: [role('mapper')],
  loop: { type: 'pipeline', stages: [{ role: 'mapper', for_each: 'input.items', concurrency: 3 }] },
  limits,
  raised,
  input: { items: [1, 2, 3] },
  scripts: { mapper: [call('lookup'), call('save'), call('send'), answer('mapped')] },
  moves: ['mapper>done'],
  output: ['mapped', 'mapped', 'mapped'],
  width: 3,
});

export const WORKLOADS = {
  review: {
    roles: [role('writer'), { name: 'validator', model: 'validator' }],
    loop: { type: 'review', max_rounds: 3 },
    scripts: {
      writer: [
        calls(['lookup'], ['save'], ['send']),
        (text, task) => answer(text.includes('too short') ? 'redone' : `rough ${task}`),
      ],
      validator: [(text, task) => answer(text.includes(`rough ${task}`) ? REJECTION : { pass: true, findings: [] })],
    },
    moves: ['writer>validator', 'validator>writer', 'validator>done'],
    output: 'redone',
  },

  blackboard: {
    roles: [role('left'), role('right'), role('joiner')],
    loop: { type: 'pipeline', stages: [['left', 'right'], 'joiner'] },
    scripts: { left: contender('left'), right: contender('right'), joiner: [READ_ITEMS, answer('joined')] },
    moves: ['left+right>joiner', 'joiner>done'],
    output: 'joined',
    items: ['left', 'right'],
  },

  'for each': forEach(),
  'step budget': forEach({ max_task_steps: 5 }, { max_task_steps: 100 }),
  'token budget': forEach({ max_tokens: 4 * TOKENS_PER_CALL }, { max_tokens: 100 * TOKENS_PER_CALL }),

  approvals: {
    roles: [role('buyer'), role('asker')],
    loop: { type: 'pipeline', stages: [['buyer', 'asker']] },
    approvals: { timeout: '3s' },
    limits: { task_timeout: '20s' },
    scripts: {
      buyer: [calls(['pay', { sum: 1 }], ['pay', { sum: 2 }]), answer('paid')],
      asker: [call('ask_human', { question: 'Which?' }), call('send'), answer('asked')],
    },
    moves: ['buyer+asker>done'],
    output: ['paid', 'asked'],
  },

  'analyst and handoff': {
    roles: [role('first', { handoff: ['second'] }), role('second')],
    loop: { type: 'pipeline', stages: ['first'] },
    supervisor: { model: 'analyst' },
    scripts: {
      first: [
        call('send'),
        (text) =>
          text.includes('Hand it over')
            ? call('handoff', { next_agent_id: 'second', handover_context: 'half done' })
            : call('need_reflection', { reason: 'out of my depth' }),
      ],
      second: [call('save'), answer('finished')],
      analyst: [answer({ root_cause: 'the wrong role', strategy: 'adjust_and_retry', instruction: 'Hand it over' })],
    },
    moves: ['first>done'],
    output: 'finished',
  },

  'external role': {
    roles: [{ name: 'remote', external: true }, role('joiner')],
    loop: { type: 'pipeline' },
    limits: { role_timeout: '8s' },
    scripts: { joiner: [READ_ITEMS, answer('joined')] },
    moves: ['remote>joiner', 'joiner>done'],
    output: 'joined',
  },
};

/** `stage.scene` is the simulation in progress: it hears of every model call and tool run, and makes them take time. */
export function loopOf(defineLoop, stage, workload, limits) {
  const { roles, loop, scripts, approvals, supervisor } = workload;
  const model = (name) => async (request) => {
    const text = request.messages.map(({ content }) => content ?? '').join('\n');
    const task = await stage.scene.think(text.match(/(?<=The goal of )t\d/g), name);
    const place = request.messages.filter((message) => message.role === 'assistant').length;
    const reply = scripts[name][place] ?? scripts[name].at(-1);
    const usage = { prompt_tokens: TOKENS_PER_CALL - 10, completion_tokens: 10 };
    return { ...(typeof reply === 'function' ? reply(text, task) : reply), usage };
  };
  const tool = ([name, effect]) => ({
    name,
    effect,
    description: name,
    parameters: { type: 'object', properties: { sum: { type: 'number' } } },
    needsApproval: name === 'pay',
    run: (_, { idempotencyKey }) => stage.scene.act(name, idempotencyKey),
  });
  return defineLoop({
    name: 'simulated',
    models: Object.fromEntries(Object.keys(scripts).map((name) => [name, model(name)])),
    tools: Object.entries(TOOLS).map(tool),
    roles,
    loop,
    limits: { tool_timeout: '5s', ...limits },
    ...(approvals && { approvals }),
    ...(supervisor && { supervisor }),
  });
}
