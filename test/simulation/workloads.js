/**
 * The loops that the simulator runs. Their models are scripts: a list of replies for each role, of which a request gets
 * the one after those that it already holds. `moves` is every legal transition, written by hand. A workload with
 * `deploy` has its processes replaced: `tools` is what changes in each tool, and `upgrades` brings the next release.
 * One with `child` has a role that is a loop of those roles.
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
const PARAMETERS = { sum: { type: 'number' }, offered: { type: 'string' } };
export const WRONG_KEY = 'wrong key';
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

/** The call says how the tool was described to the model, so that the tool can tell whether it has changed since. */
const pay = (_text, _task, tools) =>
  call('pay', { offered: signatureOf(tools.find((tool) => tool.function.name === 'pay').function) });
const signatureOf = ({ description, parameters }) => `${description}(${Object.keys(parameters.properties).sort()})`;

const changedPay = (change) => ({
  roles: [role('buyer')],
  loop: { type: 'pipeline' },
  deploy: { tools: { pay: change } },
  scripts: { buyer: [pay, pay, answer('paid')] },
  moves: ['buyer>done'],
  output: 'paid',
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

  'renamed tool': { ...forEach(), deploy: { tools: { send: { name: 'post' } } } },
  'changed description': changedPay({ description: 'pay twice' }),
  'changed parameters': changedPay({
    parameters: { type: 'object', properties: { ...PARAMETERS, fee: { type: 'number' } } },
  }),
  upgrade: { ...forEach(), deploy: { upgrades: true } },

  retry: {
    roles: [role('locked'), role('buyer'), role('sender')],
    loop: { type: 'pipeline', stages: [['locked', 'buyer', 'sender']] },
    /** This role's key is refused until the task is retried, so the task fails with the others at work. */
    locked: 'locked',
    scripts: {
      locked: [answer('opened')],
      buyer: [call('pay'), answer('paid')],
      sender: [call('send'), append('sent'), call('send'), answer('sent')],
    },
    moves: ['locked+buyer+sender>done'],
    output: ['opened', 'paid', 'sent'],
    items: ['sent'],
  },

  'wait and sleep': {
    roles: [role('sender')],
    loop: {
      type: 'machine',
      initial: 'rest',
      states: {
        rest: { sleep: '2s', next: 'wait' },
        wait: { wait: 'paid', timeout: '3s', next: { pass: 'send', fail: 'send' } },
        send: { role: 'sender', next: 'done' },
      },
    },
    scripts: { sender: [call('send'), answer('sent')] },
    moves: ['rest>wait', 'wait>send', 'send>done'],
    output: 'sent',
  },

  children: {
    ...forEach({ max_task_steps: 5 }, { max_task_steps: 100 }),
    roles: [{ name: 'mapper' }],
    child: [role('buyer')],
    scripts: { buyer: [call('send'), call('pay'), answer('mapped')] },
  },

  'children and retry': {
    roles: [role('locked'), { name: 'sub' }],
    loop: { type: 'pipeline', stages: [['locked', 'sub']] },
    child: [role('buyer')],
    locked: 'locked',
    scripts: { locked: [answer('opened')], buyer: [call('send'), call('pay'), answer('paid')] },
    moves: ['locked+sub>done'],
    output: ['opened', 'paid'],
  },
};

/** The reply, with each tool under the name that the request offers it by. */
function asOffered(reply, offered, changes = {}) {
  const nameOf = (name) => (offered.some((tool) => tool.function.name === name) ? name : (changes[name]?.name ?? name));
  const tool_calls = reply.tool_calls.map((some) => ({
    ...some,
    function: { ...some.function, name: nameOf(some.function.name) },
  }));
  return { ...reply, tool_calls };
}

/** `stage.scene` is the simulation in progress: it hears of every model call and tool run, and makes them take time. */
export function loopOf(defineLoop, stage, workload, limits, changes = {}) {
  const { roles, loop, scripts, approvals, supervisor } = workload;
  const model = (name) => async (request) => {
    const text = request.messages.map(({ content }) => content ?? '').join('\n');
    const task = await stage.scene.think(text.match(/(?<=The goal of )t\d/g), name);
    if (name === workload.locked) await stage.scene.unlock(task);
    const place = request.messages.filter((message) => message.role === 'assistant').length;
    const reply = scripts[name][place] ?? scripts[name].at(-1);
    const usage = { prompt_tokens: TOKENS_PER_CALL - 10, completion_tokens: 10 };
    const { tools = [] } = request;
    const said = typeof reply === 'function' ? reply(text, task, tools) : reply;
    return { ...asOffered(said, tools, workload.deploy?.tools), usage };
  };
  function tool([name, effect]) {
    const spec = { name, description: name, parameters: { type: 'object', properties: PARAMETERS }, ...changes[name] };
    const run = ({ offered }, { idempotencyKey }) =>
      stage.scene.act(name, idempotencyKey, offered !== undefined && offered !== signatureOf(spec));
    return { ...spec, effect, needsApproval: name === 'pay', run };
  }
  const renamed = (name) => changes[name]?.name ?? name;
  const shared = {
    models: Object.fromEntries(Object.keys(scripts).map((name) => [name, model(name)])),
    tools: Object.entries(TOOLS).map(tool),
  };
  const child =
    workload.child && defineLoop({ name: 'child', ...shared, roles: workload.child, limits: { tool_timeout: '5s' } });
  const served = (some) => (child && !some.model ? { ...some, loop: child } : some);
  return defineLoop({
    name: 'simulated',
    ...shared,
    roles: roles.map((some) => (some.tools ? { ...some, tools: some.tools.map(renamed) } : served(some))),
    loop,
    limits: { tool_timeout: '5s', ...limits },
    ...(approvals && { approvals }),
    ...(supervisor && { supervisor }),
  });
}
