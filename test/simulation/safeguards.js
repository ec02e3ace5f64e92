/**
 * Each safeguard, the edit that removes it, the check that must then fail, and the workload that needs it, if not all do.
 * `find` is a whole expression, or a whole statement with its semicolon.
 * `seed` is tried first. Once it no longer fails, the search only takes longer.
 */
const HOST = 'runtime/host/host.ts';
const AGENT = 'actors/agent/handlers.ts';
const TURN = 'actors/agent/turn.ts';

export const SAFEGUARDS = {
  'compare-and-set': {
    file: 'runtime/journal/journal.ts',
    find: 'this.#core.bus.append(this.id, JSON.stringify(record), this.head, writes(record, state))',
    put: 'this.#core.bus.append(this.id, JSON.stringify(record), await this.#core.bus.head(this.id), writes(record, state))',
    breaks: 'each message counts once',
  },
  'sending again on a duplicate': {
    file: HOST,
    find: 'await this.#sendAgain(earlier);',
    put: '',
    breaks: 'no task hangs',
  },
  'the claim': {
    file: HOST,
    find: 'if (await this.append({ input: taking, at, claim })) return undefined;',
    put: 'return undefined;',
    breaks: 'no journaled step runs again',
  },
  "the claim's sequence": {
    file: HOST,
    find: '(earlier.claim === undefined || earlier.claim === claim)',
    put: 'true',
    breaks: 'a healthy worker is not fenced',
  },
  'abandoning when fenced': {
    file: 'runtime/host/workers.ts',
    find: "{ kind: 'abandon' }",
    put: 'ACK',
    breaks: 'no task hangs',
    seed: 72,
  },
  'dropping duplicates': {
    file: HOST,
    find: 'journal.seen.get(input.idempotency_key)',
    put: 'undefined',
    workload: 'external role',
    breaks: 'each message counts once',
    seed: 39,
  },
  'the unknown outcome': {
    file: AGENT,
    find: 'agent.pending.interruptions + 1',
    put: '0',
    breaks: 'no external effect runs twice',
    workload: 'for each',
    seed: 82,
  },
  'the head check before a drop': {
    file: HOST,
    find: 'if ((await journal.catchUp()).length > 0) continue;',
    put: 'if ((!rejection || this.#hooks.exclusive) && (await journal.catchUp()).length > 0) continue;',
    breaks: 'no task hangs',
  },
  'the head check before a read': {
    file: 'runtime/journal/cache/blackboard.ts',
    find: 'if (!last) return views;',
    put: 'if (!last || read() > 0) return views;',
    breaks: 'views equal a rebuild from the journal',
    workload: 'blackboard',
  },
  "the timer's token": {
    file: 'actors/supervisor/handlers.ts',
    find: 'event.payload.at === task.clock.timer',
    put: 'true',
    breaks: 'only the latest timer fires',
    workload: 'approvals',
    seed: 101,
  },
  'the revocation record': {
    file: 'runtime/host/supervisor-hooks.ts',
    find: "if (type !== 'revoke' || isReopened(task, assignment_id)) return [];",
    put: 'return [];',
    breaks: 'revoked work stops',
    seed: 8,
  },
  'holding an early message': {
    file: 'runtime/host/supervisors.ts',
    find: '!(await this.#holdIfEarly(turn, message))',
    put: 'true',
    breaks: 'nothing comes before its dependencies',
    workload: 'external role',
  },
  'slices of the budget': {
    file: 'actors/supervisor/budget.ts',
    find: 'allJobs(task).reduce((rest, { slice }) => rest - (slice?.[part] ?? 0), total - spent(task))',
    put: 'sharers * (total - spent(task))',
    breaks: 'budgets hold',
    workload: 'step budget',
    seed: 19,
  },
  'polling for the outcome': {
    file: 'runtime/host/waiters.ts',
    find: 'poll(FIRST_POLL_MS);',
    put: '',
    breaks: 'no task hangs',
    seed: 4,
  },
  'handing mail back': {
    file: 'runtime/host/workers.ts',
    find: 'return this.#handBack(delivery);',
    put: '',
    breaks: 'mail waits a lease for a worker that fits',
    workload: 'renamed tool',
    seed: 88,
  },
  'revising a changed call': {
    file: 'runtime/host/steps/act.ts',
    find: 'await revisionOf(call, agent, toolSet, isBuiltIn)',
    put: 'false',
    breaks: 'no approved call runs on a changed tool',
    workload: 'changed description',
    seed: 25,
  },
  'reading facts back': {
    file: 'runtime/journal/restore.ts',
    find: 'return facts?.[name]?.[index] ?? undefined;',
    put: 'return compute();',
    breaks: 'no task diverges',
    workload: 'upgrade',
    seed: 59,
  },
  'waiting out an outage': {
    file: 'actors/supervisor/recovery/outage.ts',
    find: 'if (!outage) return undefined;',
    put: 'return undefined;',
    breaks: 'the result is right',
    seed: 29,
  },
  'repeating the last report on reopening': {
    file: TURN,
    find: 'emit(agent, agent.lastReport.body, SUPERVISOR, agent.lastReport.key);',
    put: '',
    breaks: 'no task hangs',
    workload: 'retry',
    seed: 252,
  },
  'repeating the last resume on reopening': {
    file: AGENT,
    find: 'sequenceNumberOf(payload) > agent.lastResume',
    put: 'false',
    breaks: 'no task hangs',
    workload: 'retry',
    seed: 28,
  },
  'the unknown outcome on reopening': {
    file: TURN,
    find: 'markInterrupted(agent);',
    put: '',
    breaks: 'no external effect runs twice',
    workload: 'retry',
    seed: 44,
  },
};
