/**
 * What must hold after any run. The checks read the raw journals and what models, tools and users saw; they use none
 * of the runtime's code. Each yields the ways in which it is broken.
 */
import { isDeepStrictEqual as isEqual } from 'node:util';
import { TOKENS_PER_CALL, TOOLS, WRONG_KEY } from './workloads.js';

const ofType = (messages, ...types) => messages.filter(({ type }) => types.includes(type));
const repeated = (items) => items.filter((item, index) => items.indexOf(item) !== index);
const messagesIn = (records) =>
  records.flatMap(({ hold, input, output, position }) =>
    (hold ? output : [input, ...output]).map((message) => ({ ...message, position })),
  );

/** A task with its journals. */
function historyOf({ broker }, task) {
  const read = (name) =>
    broker
      .records(`${task.id.replace('~', '=7E')}.${name}`)
      .map(({ data, position }) => ({ ...JSON.parse(data), position }));
  const records = read('supervisor');
  const said = records.flatMap(({ output, position }) => output.map((message) => ({ ...message, position })));
  const assignments = ofType(said, 'assignment').map(({ id, payload }) => {
    const own = read(id);
    return { id, role: payload.role, records: own, messages: messagesIn(own) };
  });
  const heard = records.filter(({ hold }) => !hold).map(({ input, position }) => ({ ...input, position }));
  const children = assignments
    .filter(({ role }) => role.runs === 'loop')
    .map(({ id }) => historyOf({ broker }, { id: `${task.id}~${id}` }));
  return { ...task, said, heard, assignments, children, outcome: ofType(said, 'outcome').at(-1)?.payload };
}

const withChildren = (task) => [task, ...task.children].flatMap(({ assignments }) => assignments);

function rebuiltBlackboard({ heard, said }, upTo = Number.POSITIVE_INFINITY) {
  const board = new Map();
  for (const { payload, position } of ofType(said, 'entry')) {
    if (position > upTo) break;
    const { key, value, version, by, append } = payload;
    board.set(key, { key, value: append ? [...(board.get(key)?.value ?? []), value] : value, version, by });
  }
  for (const { payload } of ofType(heard, 'start')) {
    for (const [key, value] of [
      ['task.goal', payload.goal],
      ['task.input', payload.input ?? null],
    ])
      board.set(key, { key, value, version: 1, by: 'supervisor' });
  }
  return board;
}

const troublesOf = (task) =>
  [task, ...task.children].flatMap(({ heard }) => ofType(heard, 'trouble')).map(({ payload }) => payload);

/** The only reasons for which these workloads may fall short. */
const SHORTFALLS = /Cancelled|workers in a row died|ran out of time|gave no result within|without an answer/;
const LEASE_MS = 1000;

const TASK_CHECKS = {
  *'no task hangs'({ isAccepted, isOver, outcome, heard }) {
    if (isAccepted && !isOver) yield 'its user is still waiting';
    if (!outcome && ofType(heard, 'start').length > 0) yield 'it started, and has no outcome';
  },

  *'each run ends once'({ said, heard, outcome, told, isOver, isCancelled }) {
    const [ends, runs] = [ofType(said, 'outcome').length, 1 + ofType(heard, 'limits', 'retry').length];
    if (outcome && ends !== runs) yield `${runs} runs had ${ends} outcomes`;
    if (isOver && told.status !== outcome?.status) yield `its user was told ${told.status}`;
    if (isCancelled && outcome?.status !== 'cancelled') yield 'it was cancelled, and went on';
  },

  *'the result is right'(task, { workload, isHosted }) {
    const { status, output, reason, usage } = task.outcome ?? {};
    // A task can outlive the command that submitted it, and then nobody raises its budget.
    const isUnraised = !task.isAccepted && /used up its budget/.test(reason);
    const since = ofType(task.heard, 'retry').at(-1)?.position ?? 0;
    const isLocked = since === 0 && reason?.includes(WRONG_KEY);
    const mismatches = ofType(task.said, 'question').filter(({ payload }) => payload.kind === 'mismatch');
    const isRejected = ofType(task.said, 'decision').some(
      ({ payload: { question, decision, by }, position }) =>
        position > since &&
        decision === 'reject' &&
        /^(one|another) /.test(by) &&
        mismatches.some(({ payload }) => payload.id === question),
    );
    // `run` does not wait for an endpoint that has never answered.
    const isUnheard = isHosted && /overloaded/.test(reason) && troublesOf(task).some((some) => some.never_answered);
    const isExcused = SHORTFALLS.test(reason) || isUnraised || isLocked || isRejected || isUnheard;
    if (status && status !== 'succeeded' && !isExcused) yield `${status}: ${reason}`;
    if (status !== 'succeeded') return;
    if (!isEqual(output, workload.output)) yield `its output is ${JSON.stringify(output)}`;
    const items = rebuiltBlackboard(task).get('items')?.value.toSorted();
    if (workload.items && !isEqual(items, workload.items)) yield `the list holds ${items}`;
    const steps = withChildren(task).flatMap(({ messages }) => ofType(messages, 'action')).length;
    if (usage.output_tokens !== steps * 10) yield `${steps} steps were charged ${usage.output_tokens} tokens`;
  },

  *'every transition is legal'({ said }, { workload }) {
    let state = null;
    for (const { from, to } of ofType(said, 'transition').map(({ payload }) => payload)) {
      if (from !== state || (from !== null && !workload.moves.includes(`${from}>${to}`)))
        yield `in ${state}, it moved from ${from} to ${to}`;
      state = to;
    }
  },

  *'each message counts once'({ heard, said, assignments }) {
    const names = (messages) => messages.map(({ idempotency_key, version }) => `${idempotency_key} v${version}`);
    // A worker that is reopened repeats its last report under the same key, and the supervisor must hear it once.
    const ownWords = assignments.map(({ records }) =>
      messagesIn(records.map((record) => (record.input.type === 'reopen' ? { ...record, output: [] } : record))).filter(
        ({ type }) => type !== 'revoke',
      ),
    );
    for (const messages of [heard, said, ...ownWords])
      for (const name of repeated(names(messages))) yield `${name} is journaled twice`;
  },

  *'nothing comes before its dependencies'({ heard, said, assignments }) {
    const all = [...heard, ...said, ...assignments.flatMap(({ messages }) => messages)];
    for (const { id, depends_on, position } of heard) {
      const early = depends_on.filter((other) => !all.some((some) => some.id === other && some.position <= position));
      if (early.length > 0) yield `${id} came before ${early}`;
    }
  },

  /** A step is made again only if its worker was cut off before it was journaled, and that leaves a record. */
  *'no journaled step runs again'(task, { scene }) {
    const { id, assignments } = task;
    const CUT_OFF = ['claim', 'expired', 'interrupted', 'revoke', 'reopen'];
    for (const role of new Set(withChildren(task).map(({ role }) => role.model))) {
      const messages = withChildren(task)
        .filter((some) => some.role.model === role)
        .flatMap((some) => some.messages);
      const calls = scene.modelCalls.filter((call) => call.task === id && call.role === role).length;
      const most = ofType(messages, 'action', 'failure', ...CUT_OFF).length;
      if (calls > most) yield `${role} made ${calls} model calls, and its journals account for ${most}`;
    }
    for (const { id: assignment, messages } of assignments) {
      const results = ofType(messages, 'observation').map(({ step, payload }) => `${step}-${payload.call}`);
      for (const call of repeated(results)) yield `call ${assignment}-${call} has two results`;
      for (const [step, action] of ofType(messages, 'action').entries()) {
        for (const call of action.payload.calls?.keys() ?? []) {
          const key = `${id}/${assignment}-${step + 1}-${call}`;
          const result = ofType(messages, 'observation')[results.indexOf(`${step + 1}-${call}`)];
          const during = messages.filter(
            ({ position }) => position > action.position && !(position > result?.position),
          );
          const runs = scene.toolRuns.filter((run) => run.key === key).length;
          if (runs > 1 + ofType(during, ...CUT_OFF).length) yield `${key} ran ${runs} times`;
        }
      }
    }
  },

  *'no external effect runs twice, or unapproved'({ id, said }, { scene }) {
    const approved = ofType(said, 'decision').filter(({ payload }) => payload.decision === 'approve');
    const runs = scene.toolRuns.filter(({ tool, key }) => TOOLS[tool] === 'external' && key.startsWith(`${id}/`));
    for (const [index, { tool, key, position }] of runs.entries()) {
      const call = key.slice(id.length + 1);
      const earlier = runs.slice(0, index).filter((run) => run.key === key).length;
      const given = approved.filter((some) => some.position <= position).map(({ payload }) => payload.question);
      if (earlier > given.filter((question) => question.startsWith(`${call}-unknown`)).length)
        yield `${key} ran again, and no person had asked for that`;
      if (tool === 'pay' && !given.includes(call)) yield `${key} ran without approval`;
    }
  },

  /** There are two versions of a tool, so each revision of a call changes over to the other. */
  *'no approved call runs on a changed tool'({ id, said }, { scene }) {
    const approved = ofType(said, 'decision').filter(({ payload }) => payload.decision === 'approve');
    for (const { tool, key, hasChanged, position } of scene.toolRuns) {
      if (tool !== 'pay' || !key.startsWith(`${id}/`)) continue;
      const revised = `${key.slice(id.length + 1)}-revised`;
      const again = approved.filter((some) => some.position <= position && some.payload.question.startsWith(revised));
      if (hasChanged !== (again.length % 2 === 1)) yield `${key} ran on a tool that its approver was not shown`;
    }
  },

  *'mail waits a lease for a worker that fits'({ assignments }, { scene, isHosted }) {
    for (const { id, records } of isHosted ? [] : assignments) {
      for (const { input, at, position } of records) {
        if (input.type !== 'failure' || input.payload.kind !== 'mismatch') continue;
        const taken = records.findLast((some) => some.position <= position && some.claim).claim;
        const { storedAt, data } = scene.broker.mail[taken - 1];
        if (at - storedAt < LEASE_MS && !data.includes('"may_adopt":true'))
          yield `${id} was given up after ${at - storedAt} ms`;
      }
    }
  },

  *'a healthy worker is not fenced'({ assignments }, { scene }) {
    for (const { id, records } of assignments) {
      const sequences = records.filter(({ input }) => input.type === 'claim').map(({ claim }) => claim);
      for (const sequence of new Set(sequences)) {
        const claims = sequences.filter((other) => other === sequence).length;
        if (claims >= scene.broker.mail[sequence - 1].count) yield `${id} was claimed with no redelivery`;
      }
    }
  },

  /** Only what the supervisor sends after a later retry may set it going again. */
  *'revoked work stops'({ outcome, assignments, heard, said }) {
    const sentAt = ({ id }) => said.find((some) => some.id === id)?.position;
    const undoes = (revocation, input) =>
      ofType(heard, 'retry', 'directive').some(
        ({ position }) => sentAt(revocation) < position && position <= sentAt(input),
      );
    for (const { id, role, records, messages } of assignments) {
      let revocation;
      for (const { input, position } of records) {
        if (input.type === 'revoke') {
          // A copy of one that a retry has undone counts for nothing.
          if (!records.some((some) => some.position < position && undoes(input, some.input))) revocation = input;
        } else if (revocation) {
          if (!undoes(revocation, input)) yield `${id} went on after it was revoked`;
          revocation = undefined;
        }
      }
      const isOpen =
        !['external', 'loop'].includes(role.runs) && ofType(messages, 'result').length === 0 && !revocation;
      const canCarryOn = outcome?.status === 'incomplete' || outcome?.reason?.endsWith('run the task again.');
      if (isOpen && outcome && !canCarryOn) yield `${id} is still open`;
    }
  },

  *'one answer wins, and its author is told so'({ id, said }, { scene }) {
    const decisions = ofType(said, 'decision').map(({ payload }) => payload);
    const open = new Set();
    for (const { type, payload } of ofType(said, 'question', 'decision')) {
      if (type === 'question') open.add(payload.id);
      else if (!open.delete(payload.question)) yield `${payload.question} was decided twice`;
    }
    for (const { question, by, won, refusal } of scene.replies.filter(({ task }) => task === id)) {
      const stands = decisions.some((some) => some.question === question && some.by === by);
      if (won && !stands) yield `${by} was told that their answer to ${question} stands`;
      if (stands && /already|expired/.test(refusal)) yield `${by} won ${question}, and was told: ${refusal}`;
    }
  },

  *'only the latest timer fires'({ heard, said }) {
    for (const { id, payload, position } of ofType(heard, 'timer')) {
      const latest = ofType(said, 'timer').findLast((some) => some.position < position);
      if (latest.payload.at !== payload.at) yield `${id} fired after ${latest.id} had replaced it`;
    }
  },

  *'views equal a rebuild from the journal'(task, { readings }) {
    const rebuilt = [...rebuiltBlackboard(task).values()].sort((a, b) => (a.key < b.key ? -1 : 1));
    for (const reading of readings) {
      if (!isEqual(reading[task.id] ?? [], rebuilt)) yield `a blackboard holds ${JSON.stringify(reading[task.id])}`;
      const listed = reading.index?.find(({ task_id }) => task_id === task.id)?.status;
      if (listed !== task.outcome?.status) yield `it is listed as ${listed}`;
    }
    for (const { messages } of task.assignments) {
      for (const { payload, position } of ofType(messages, 'observation')) {
        if (payload.tool !== 'read_blackboard' || payload.status !== 'success') continue;
        const asked = ofType(messages, 'action').findLast((some) => some.position < position);
        const least = rebuiltBlackboard(task, asked.position).get(payload.data.key)?.version ?? 0;
        if (payload.data.version < least) yield `a role read version ${payload.data.version} after ${least}`;
      }
    }
  },

  *'budgets hold'(task, { workload: { limits = {}, width } }) {
    const most = limits.max_task_steps ?? limits.max_tokens / TOKENS_PER_CALL;
    const raisedAt = ofType(task.heard, 'limits')[0]?.position ?? Number.POSITIVE_INFINITY;
    const actions = withChildren(task).flatMap(({ messages }) => ofType(messages, 'action'));
    const spent = actions.filter(({ position }) => position < raisedAt).length;
    if (spent > most + width) yield `${width} workers made ${spent} calls on a budget of ${most}`;
  },

  *'a child ends with its parent, and is its only one'({ children, outcome }, { workload }) {
    if (children.length > (workload.width ?? 1)) yield `it had ${children.length} children`;
    for (const { id, heard, said } of children) {
      const last = ofType(said, 'child').at(-1)?.payload.status;
      const isOpen = heard.length > 0 && ['running', 'waiting'].includes(last);
      if (isOpen && outcome && outcome.status !== 'incomplete' && !outcome.reason?.endsWith('run the task again.'))
        yield `${id} is still ${last}`;
    }
  },

  *'a sleep lasts, and a signal counts once'({ said, heard }) {
    for (const { payload, position } of ofType(said, 'sleep')) {
      const next = ofType(said, 'transition').find((some) => some.position > position);
      if (next && next.timestamp < payload.until) yield `it woke at ${next.timestamp}`;
    }
    if (ofType(heard, 'signal').length > 1) yield 'two signals with one key were taken';
  },

  *'a thread runs in order'(task, { histories }) {
    const [start] = ofType(task.heard, 'start');
    if (!task.options.thread || !start) return;
    for (const { id, isAccepted, said } of histories.slice(0, histories.indexOf(task))) {
      if (isAccepted && !(ofType(said, 'outcome')[0]?.position < start.position)) yield `it started before ${id} ended`;
    }
  },
};

/** The others are about what a user submitted. */
const ALSO_OF_CHILDREN = [
  'each message counts once',
  'no journaled step runs again',
  'no external effect runs twice, or unapproved',
  'revoked work stops',
  'one answer wins, and its author is told so',
];

export function violationsOf(run) {
  const { scene, tasks } = run;
  const histories = tasks.map((task) => historyOf(scene, task));
  const left = scene.broker.unsettled.map(({ data }) => `no mail is left: ${data.slice(0, 200)}`);
  return [
    ...Object.entries(TASK_CHECKS).flatMap(([rule, check]) =>
      histories
        .flatMap((task) => (ALSO_OF_CHILDREN.includes(rule) ? [task, ...task.children] : [task]))
        .flatMap((task) => [...check(task, { ...run, histories })].map((how) => `${rule}: ${task.id}: ${how}`)),
    ),
    ...left,
    ...[...scene.errors].map(
      (error) => `${/diverges from its record/.test(error) ? 'no task diverges' : 'nothing throws'}: ${error}`,
    ),
  ];
}
