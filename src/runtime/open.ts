/** Opens a runtime: its bus and stores, and the methods that use them. */

import { setMaxListeners } from 'node:events';
import type { Outcome } from '../protocol/outcome.ts';
import { journals } from '../protocol/subjects.ts';
import { listDeadLetters, resendDeadLetters } from './client/dead-letters.ts';
import { applyTask, diffTask } from './client/files.ts';
import type { TaskOptions } from './client/submission.ts';
import { typedOutcome } from './client/typed-outcome.ts';
import type { Core } from './core/core.ts';
import { openCore, type RuntimeOptions } from './core/open.ts';
import type { Inspection } from './debug/inspect.ts';
import type { Dispatcher } from './host/dispatcher.ts';
import { readOutcome, readTask } from './journal/read.ts';
import { lazy } from './lazy.ts';
import { withCheckedOptions } from './options.ts';
import { listTasks } from './queries/list.ts';
import { describeTask, requireOutcome, showTask } from './queries/show.ts';
import { tail } from './queries/tail.ts';
import { type Runtime, unreleased } from './runtime.ts';

const runTask = lazy(async () => (await import('./client/run.ts')).runTask);
const submitTask = lazy(async () => (await import('./client/submit.ts')).submitTask);
const submitBatch = lazy(async () => (await import('./client/batch.ts')).submitBatch);
const waitForTask = lazy(async () => (await import('./client/wait.ts')).waitForTask);
const controlsOf = lazy(async () => (await import('./client/control.ts')).controlsOf);
const exportTask = lazy(async () => (await import('./debug/export.ts')).exportTask);
/** Replays an export under a loop. It opens no bus, and needs no key, server or sandbox. */
export const replay = lazy(async () => (await import('./debug/replay.ts')).replay);

export function runtimeOn(core: Core): Runtime {
  const { bus } = core;
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  let closed: Promise<void> | undefined;
  /** Most of the runtime's code is the host's, and a command that only reads never loads it. */
  let opened: Promise<Dispatcher> | undefined;
  function dispatcher(): Promise<Dispatcher> {
    opened ??= import('./host/dispatcher.ts').then(async ({ Dispatcher }) => {
      const host = new Dispatcher(core);
      if (closed) await host.close();
      return host;
    });
    return opened;
  }
  const controls = async () => controlsOf(await dispatcher());

  function show(id: string): Promise<Outcome>;
  function show(id: string, options: { at: string }): Promise<Inspection>;
  async function show(id: string, options?: { at?: string }) {
    if (options?.at !== undefined) return (await import('./debug/inspect.ts')).inspect(core, id, options.at);
    const state = await (await opened)?.supervisors.lookIfCached(id).catch(() => undefined);
    return (state?.value === 'waiting' && (await describeTask(core, state))) || showTask(core, id);
  }

  async function close(): Promise<void> {
    try {
      await (await opened)?.close();
    } finally {
      closing.abort();
      await core.close();
    }
  }

  return withCheckedOptions({
    run: async (loop, options) => typedOutcome(loop, await runTask(await dispatcher(), loop, options ?? {})),
    serve: async (loop, options = {}) => (await dispatcher()).services.serve(loop, options),
    async submit(loop, { wait, ...options }: TaskOptions & { wait?: boolean } = {}) {
      const outcome = await submitTask(await dispatcher(), loop, options);
      return wait ? waitForTask(await dispatcher(), outcome.task_id) : outcome;
    },
    submitBatch: async (loop, tasks, options = {}) => submitBatch(await dispatcher(), loop, tasks, options),
    isServed: (loop) => bus.isServed({ kind: 'submit', loop }),
    status: async (options = {}) => (await import('./queries/status.ts')).readStatus(core, options),
    wait: async (id, options) => waitForTask(await dispatcher(), id, options?.signal),
    show,
    async cost(id) {
      await requireOutcome(bus, id);
      return (await import('./queries/cost.ts')).costReport(await readTask(bus, id));
    },
    attachment: async (...args) => (await import('./queries/attachment.ts')).readAttachment(bus, ...args),
    list: (options = {}) => listTasks(core, options),
    tail: (id, options = {}) => tail(core, id, { ...options, closing: closing.signal }),
    answer: async (...args) => (await controls()).answer(...args),
    step: async (id) => (await controls()).step(id),
    continue: async (id) => (await controls()).continue(id),
    signal: async (...args) => (await controls()).signal(...args),
    feedback: async (...args) => (await controls()).feedback(...args),
    cancel: async (...args) => (await controls()).cancel(...args),
    retry: async (...args) => (await controls()).retry(...args),
    fork: async (...args) => (await import('./debug/fork.ts')).runFork(await dispatcher(), ...args),
    export: (id) => exportTask(core, id),
    async *exportChat(options = {}) {
      yield* (await import('./debug/chat-export.ts')).exportChat(core, options);
    },
    replay: async (loop, source) =>
      replay(loop, typeof source === 'string' ? { from: await exportTask(core, source) } : source),
    compare: async (a, b) => (await import('./debug/compare.ts')).compareTasks(core, a, b),
    dead: () => listDeadLetters(bus),
    resend: (id) => resendDeadLetters(bus, id),
    stats: async (options = {}) => (await import('./queries/stats/stats.ts')).gatherStats(core, options),
    eval: async (loop, cases, options = {}) =>
      (await import('./debug/eval/eval.ts')).evaluate(await dispatcher(), loop, cases, options),
    verify: async (...args) => (await import('./client/verify.ts')).verifyTask(core, ...args),
    diff: (id, options) => diffTask(core, id, options),
    apply: (id, options) => applyTask(core, id, options),
    branch: async (...args) => (await import('./client/branch.ts')).branchTask(await dispatcher(), ...args),
    codeLoop: async (options) => (await import('./client/code/code-loop.ts')).makeCodeLoop(core, options),
    prune: async (options) => (await import('./client/prune.ts')).pruneTasks(await dispatcher(), options),
    erase: async (which) => (await import('./client/erase/erase.ts')).eraseTasks(await dispatcher(), which),
    memory: {
      add: async (...args) => (await core.memory()).add(...args),
      import: async (...args) => (await import('./client/batch.ts')).importMemories(core, ...args),
      addFile: async (...args) => (await import('./client/memory-files.ts')).addMemoryFile(core, ...args),
      search: async (...args) => (await core.memory()).search(...args),
      list: async (...args) => (await core.memory()).list(...args),
      forget: async (...args) => (await core.memory()).forget(...args),
    },
    close: () => (closed ??= close()),
    [unreleased]: {
      watch: async (...args) => (await import('./queries/watch.ts')).watchMessages(bus, ...args),
      liveList: async () => (await import('./queries/live-list.ts')).liveList(core),
      waysOn: async (id) => (await import('./client/carry-on.ts')).waysOn(core, id),
      raiseLimit: async (...args) => (await import('./client/carry-on.ts')).raiseLimit(await dispatcher(), ...args),
      message: async (...args) => (await import('./queries/watch.ts')).readMessage(bus, ...args),
      status: async (id) => (await readOutcome(bus, id))?.status,
      events: async (...args) => (await import('./queries/events.ts')).openEvents(bus, ...args),
      outcome: (id) => requireOutcome(bus, id),
      observe(observer) {
        core.observers.add(observer);
        return () => core.observers.delete(observer);
      },
      ping: async () => void (await bus.head(journals.index)),
      log: core.log,
      async hostsAllRoles({ definition }) {
        const { mailboxesOf, rolesToServe } = await import('./host/served-roles.ts');
        const mailboxes = mailboxesOf(definition, rolesToServe(definition));
        return (await Promise.all(mailboxes.map((mailbox) => bus.isServed(mailbox)))).every(Boolean);
      },
      checkBranch: async (...args) => (await import('./client/branch.ts')).checkBranch(core, ...args),
      requireSandbox: async (loop) => (await import('./host/served-roles.ts')).requireSandbox(core, loop),
    },
  });
}

export async function openRuntime(options?: RuntimeOptions): Promise<Runtime> {
  return runtimeOn(await openCore(options));
}
