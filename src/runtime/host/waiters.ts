/** The callers in this process that wait for tasks to end, or to need an answer. */
import type { SupervisorState } from '../../actors/supervisor/machine.ts';
import { isObject, parseJson } from '../../protocol/json.ts';
import { hasEnded, type Outcome } from '../../protocol/outcome.ts';
import { hints } from '../../protocol/subjects.ts';
import type { Core } from '../core/core.ts';
import { cachedIsServed, describeUnservedRoles, type IsServed } from '../queries/idle.ts';

const FIRST_POLL_MS = 1000;
const SLOWEST_POLL_MS = 5000;

interface Waiter {
  settle(outcome: Outcome): void;
  look(): void;
  fail(error: unknown): void;
}

/** Hears of outcomes from this process at once, from others by a hint, and by polling when that is lost. */
export class Waiters {
  readonly #core: Core;
  readonly #byTask = new Map<string, Set<Waiter>>();
  #listening: Promise<unknown> | undefined;
  #closed: unknown;
  #served: { until: number; isServed: IsServed; said: Set<string> } | undefined;

  constructor(core: Core) {
    this.#core = core;
  }

  /** `look` reads the task's outcome. It is first called after `begin`, unless that says that there is no need. */
  async until(
    taskId: string,
    look: () => Promise<Outcome>,
    begin: () => Promise<boolean>,
    signal?: AbortSignal,
  ): Promise<Outcome> {
    const { bus, clock } = this.#core;
    this.#listening ??= bus.listen(hints.anyOutcome, (data) => {
      const outcome = this.#byTask.size > 0 && parseJson(data);
      if (isObject(outcome)) for (const waiter of this.#byTask.get(String(outcome.task_id)) ?? []) waiter.look();
    });
    await this.#listening.catch((error) => {
      this.#listening = undefined;
      throw error;
    });
    if (this.#closed) throw this.#closed;
    signal?.throwIfAborted();

    const waiters = this.#byTask.get(taskId) ?? new Set();
    this.#byTask.set(taskId, waiters);
    let leave = () => {};
    return new Promise<Outcome>((resolve, reject) => {
      let cancelTimer = () => {};
      const waiter: Waiter = {
        settle(outcome) {
          // A question that has expired is about to be denied, so the task is not really waiting for it.
          const isOverdue = outcome.questions.some(
            ({ expires_at }) => expires_at && Date.parse(expires_at) <= clock.now(),
          );
          if (hasEnded(outcome.status) || (outcome.status === 'waiting' && !isOverdue)) resolve(outcome);
        },
        look: () => void look().then(waiter.settle, reject),
        fail: reject,
      };
      const poll = (ms: number) => {
        if (!waiters.has(waiter)) return;
        cancelTimer = clock.after(ms, () => {
          void look()
            .then(waiter.settle, reject)
            .then(() => poll(Math.min(2 * ms, SLOWEST_POLL_MS)));
        });
      };
      const abort = () => reject(signal?.reason);
      leave = () => {
        cancelTimer();
        signal?.removeEventListener('abort', abort);
        waiters.delete(waiter);
        if (waiters.size === 0) this.#byTask.delete(taskId);
      };
      signal?.addEventListener('abort', abort);
      waiters.add(waiter);
      begin().then((mustLook) => {
        if (mustLook) waiter.look();
        poll(FIRST_POLL_MS);
      }, reject);
    }).finally(() => leave());
  }

  /** Says so if nobody serves the task. Tasks that wait together share the look at the bus, and the notice. */
  async noticeUnserved(state: SupervisorState, lastSaid: string | null): Promise<string | null> {
    const { bus, clock, warn } = this.#core;
    if (!this.#served || this.#served.until <= clock.now())
      this.#served = { until: clock.now() + SLOWEST_POLL_MS, isServed: cachedIsServed(bus), said: new Set() };
    const { isServed, said } = this.#served;
    const reason = await describeUnservedRoles(state, isServed);
    if (reason === null || reason === lastSaid || said.has(reason)) return reason;
    said.add(reason);
    warn(`Task ${state.context.origin?.task_id}: ${reason}`);
    return reason;
  }

  settle(outcome: Outcome): void {
    for (const waiter of this.#byTask.get(outcome.task_id) ?? []) waiter.settle(outcome);
  }

  fail(taskId: string, error: unknown): void {
    for (const waiter of this.#byTask.get(taskId) ?? []) waiter.fail(error);
  }

  close(error: unknown): void {
    this.#closed = error;
    for (const taskId of this.#byTask.keys()) this.fail(taskId, error);
  }
}
