/** Each safeguard, the edit that removes it, the check that must then fail, and the workload that needs it, if not all do. */
const HOST = 'runtime/host/host.ts';

export const SAFEGUARDS = {
  'compare-and-set': {
    file: 'runtime/journal/journal.ts',
    find: 'JSON.stringify(record), this.head,',
    put: 'JSON.stringify(record), await this.#core.bus.head(this.id),',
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
  },
  'dropping duplicates': {
    file: HOST,
    find: 'journal.seen.get(input.idempotency_key)',
    put: 'undefined',
    workload: 'external role',
    breaks: 'each message counts once',
  },
  'the unknown outcome': {
    file: 'actors/agent/react.ts',
    find: 'interruptions: agent.pending.interruptions + 1',
    put: 'interruptions: 0',
    breaks: 'no external effect runs twice',
    workload: 'for each',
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
    file: 'actors/supervisor/react.ts',
    find: 'event.payload.at === task.timer',
    put: 'true',
    breaks: 'only the latest timer fires',
    workload: 'approvals',
  },
  'the revocation record': {
    file: 'runtime/host/supervisor-hooks.ts',
    find: "if (type !== 'revoke' || isReopened(task, assignment_id)) return [];",
    put: 'return [];',
    breaks: 'revoked work stops',
  },
  'holding an early message': {
    file: 'runtime/host/supervision.ts',
    find: '!(await this.#hold(turn, message))',
    put: 'true',
    breaks: 'nothing comes before its dependencies',
    workload: 'external role',
  },
  'slices of the budget': {
    file: 'actors/supervisor/budget.ts',
    find: 'const free = task.jobs.reduce(',
    put: 'const free = sharers * [].reduce(',
    breaks: 'budgets hold',
    workload: 'step budget',
  },
  'polling for the outcome': {
    file: 'runtime/host/waiters.ts',
    find: 'poll(FIRST_POLL_MS);',
    put: '',
    breaks: 'no task hangs',
  },
};
