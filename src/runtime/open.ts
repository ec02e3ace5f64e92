/** Opens a runtime: its bus and stores, and the methods that use them. */
import type { Outcome } from '../protocol/outcome.ts';
import { controlsOf } from './client/control.ts';
import { listDeadLetters, resendDeadLetters } from './client/dead-letters.ts';
import { applyTask, diffTask } from './client/files.ts';
import { pruneTasks } from './client/prune.ts';
import { runTask } from './client/run.ts';
import { submitTask } from './client/submit.ts';
import { watchTask } from './client/wait.ts';
import type { Core } from './core/core.ts';
import { openCore, type RuntimeOptions } from './core/open.ts';
import type { Inspection } from './debug/inspect.ts';
import { Hosting } from './host/hosting.ts';
import { mailboxesOf, requireSandbox, rolesToServe } from './host/served-roles.ts';
import { readOutcome, readTask } from './journal/read.ts';
import { withCheckedOptions } from './options.ts';
import { listTasks } from './queries/list.ts';
import { describeTask, requireOutcome, showTask } from './queries/show.ts';
import { tail } from './queries/tail.ts';
import { type Runtime, unreleased } from './runtime.ts';

export function runtimeOn(core: Core): Runtime {
  const hosting = new Hosting(core);
  let closing: Promise<void> | undefined;
  const exportOf = async (id: string) => (await import('./debug/export.ts')).exportTask(core, id);
  function show(id: string): Promise<Outcome>;
  function show(id: string, options: { at: string }): Promise<Inspection>;
  async function show(id: string, options?: { at?: string }) {
    if (options?.at !== undefined) return (await import('./debug/inspect.ts')).inspect(core, id, options.at);
    const state = await hosting.supervision.lookIfCached(id).catch(() => undefined);
    return (state?.value === 'waiting' && (await describeTask(core, state))) || showTask(core, id);
  }
  return withCheckedOptions({
    run: (loop, options = {}) => runTask(hosting, loop, options),
    serve: (loop, options = {}) => hosting.serve(loop, options),
    async submit(loop, { wait, ...options } = {}) {
      const outcome = await submitTask(hosting, loop, options);
      return wait ? watchTask(hosting, outcome.task_id) : outcome;
    },
    submitBatch: async (loop, tasks, options = {}) =>
      (await import('./client/batch.ts')).submitBatch(hosting, loop, tasks, options),
    isServed: (loop) => core.bus.isServed({ kind: 'submit', loop }),
    wait: (id, options) => watchTask(hosting, id, options?.signal),
    show,
    async cost(id) {
      await requireOutcome(core.bus, id);
      return (await import('./queries/cost.ts')).costReport(await readTask(core.bus, id));
    },
    list: (options = {}) => listTasks(core, options),
    tail: (id, options = {}) => tail(core, id, { ...options, closing: hosting.closing }),
    ...controlsOf(hosting),
    fork: async (...args) => (await import('./debug/fork.ts')).runFork(hosting, ...args),
    export: exportOf,
    replay: async (loop, source) =>
      (await import('./debug/replay.ts')).replay(
        loop,
        typeof source === 'string' ? { from: await exportOf(source) } : source,
      ),
    compare: async (a, b) => (await import('./debug/compare.ts')).compareTasks(core, a, b),
    dead: () => listDeadLetters(core.bus),
    resend: (id) => resendDeadLetters(core.bus, id),
    stats: async (options = {}) => (await import('./queries/stats/stats.ts')).gatherStats(core, options),
    eval: async (loop, cases, options = {}) =>
      (await import('./debug/eval/eval.ts')).evaluate(hosting, loop, cases, options),
    diff: (id, options) => diffTask(core, id, options),
    apply: (id, options) => applyTask(core, id, options),
    prune: (options) => pruneTasks(hosting, options),
    memory: {
      add: async (...args) => (await core.memory()).add(...args),
      import: async (...args) => (await import('./client/batch.ts')).importMemories(core, ...args),
      search: async (...args) => (await core.memory()).search(...args),
      list: async (...args) => (await core.memory()).list(...args),
      forget: async (...args) => (await core.memory()).forget(...args),
    },
    close() {
      closing ??= hosting.close().finally(core.close);
      return closing;
    },
    [unreleased]: {
      watch: async (...args) => (await import('./queries/watch.ts')).watchMessages(core.bus, ...args),
      message: async (...args) => (await import('./queries/watch.ts')).readMessage(core.bus, ...args),
      status: async (id) => (await readOutcome(core.bus, id))?.status,
      async hostsAllRoles({ definition }) {
        const mailboxes = mailboxesOf(definition, rolesToServe(definition));
        return (await Promise.all(mailboxes.map((mailbox) => core.bus.isServed(mailbox)))).every(Boolean);
      },
      requireSandbox: (loop) => requireSandbox(core, loop),
    },
  });
}

export async function openRuntime(options?: RuntimeOptions): Promise<Runtime> {
  return runtimeOn(await openCore(options));
}
