/** Paces the calls to one model at one endpoint. Processes take turns by compare-and-set on a journal of its schedule. */

import type { Envelope } from '../../../protocol/envelope.ts';
import { parseJson } from '../../../protocol/json.ts';
import { type JournalId, journals } from '../../../protocol/subjects.ts';
import type { Priority } from '../../../protocol/task-options.ts';
import type { Position } from '../../bus/bus.ts';
import { sha256 } from '../../common/hash.ts';
import type { Loop, ModelConfig } from '../../config/loop.ts';
import type { Core } from '../../core/core.ts';
import { endpointOf } from '../../effects/model/access.ts';
import type { Turn } from '../../effects/model/client.ts';
import { offeredTo } from './priority.ts';
import { afterTurn, dueAt, GRACE_MS, isNext, msFor, type Rate, Schedule, UNUSED, type Waiting } from './schedule.ts';
import type { Slot } from './slots.ts';

const POLL_MS = 20;
/** A correction by another process can bring the next turn forward. */
const LONGEST_SLEEP_MS = 1000;
/** A shorter wait is not worth taking more mail for. */
const PARK_AFTER_MS = 100;
const TRIM_EVERY = 200;

export interface TurnRequest {
  /** An estimate of the request's tokens. */
  tokens: number;
  priority: Priority;
  /** When its assignment was made. Older work goes first. */
  since: number;
  signal: AbortSignal;
  /** Given up during the wait, and held again when the turn comes. */
  slot?: Slot;
}

interface Waiter extends TurnRequest {
  askedAt: number;
  grant(turn: Turn): void;
}

function summaryOf(waiters: Waiter[]): Waiting {
  const waiting: Waiting = {};
  for (const { priority, since } of waiters) waiting[priority] = Math.min(since, waiting[priority] ?? since);
  return waiting;
}

const prioritiesIn = (waiting: Waiting = {}) => Object.keys(waiting).sort().join();

export class RateLimiter {
  readonly #core: Core;
  readonly #journal: JournalId;
  readonly #rate: Rate;
  readonly #waiters = new Set<Waiter>();
  #id: string | undefined;
  #schedule = UNUSED;
  #head: Position = 0;
  #appends = 0;
  #mayTrim = true;
  /** Tokens that were used and are not yet on the schedule, and how many a call tends to use beyond its estimate. */
  #owed = 0;
  #usualExtra = 0;
  #serving: Promise<void> | undefined;
  /** Ends the current sleep. Undefined once it has been called. */
  #wake: (() => void) | undefined;

  constructor(core: Core, journal: JournalId, rate: Rate) {
    this.#core = core;
    this.#journal = journal;
    this.#rate = rate;
  }

  /** Resolves when the call may be sent. Rejects if its signal aborts. */
  async take(request: TurnRequest): Promise<Turn> {
    const { signal } = request;
    signal.throwIfAborted();
    return new Promise((resolve, reject) => {
      const leave = () => {
        this.#waiters.delete(waiter);
        reject(signal.reason);
        this.#nudge();
      };
      const grant = (turn: Turn) => {
        signal.removeEventListener('abort', leave);
        resolve(turn);
      };
      const waiter = { ...request, askedAt: this.#core.clock.now(), grant };
      signal.addEventListener('abort', leave, { once: true });
      this.#waiters.add(waiter);
      this.#nudge();
    });
  }

  /** Resolves once no call waits, and the tokens used are on the schedule. */
  async close(): Promise<void> {
    await this.#serving;
  }

  #nudge(): void {
    this.#wake?.();
    this.#wake = undefined;
    this.#serving ??= this.#serve();
  }

  async #serve(): Promise<void> {
    const { clock, log } = this.#core;
    do {
      this.#wake = () => {};
      const ms = await this.#step().catch((err) => {
        log.warn({ err }, 'the schedule of a rate cannot be read or written');
        this.#owed = 0;
        return this.#waiters.size > 0 ? LONGEST_SLEEP_MS : 0;
      });
      if (ms <= 0 || !this.#wake) continue;
      await new Promise<void>((resolve) => {
        const cancelTimer = clock.after(Math.ceil(Math.min(ms, LONGEST_SLEEP_MS)), resolve);
        this.#wake = () => resolve(cancelTimer());
      });
    } while (this.#waiters.size > 0 || this.#owed !== 0 || !this.#wake);
    this.#serving = undefined;
  }

  /** Takes a turn if one is due, and tells the others what waits here. Gives how long to sleep. */
  async #step(): Promise<number> {
    await this.#read();
    const { clock } = this.#core;
    this.#id ??= clock.unique().slice(-12);
    const [id, now, owed] = [this.#id, clock.now(), this.#owed];
    let schedule = { ...this.#schedule, tokens: this.#schedule.tokens + msFor(owed, this.#rate.tokens) };
    const due = dueAt(schedule);
    const isOwnTurn = isNext(schedule, id, summaryOf([...this.#waiters]));
    const isForfeit = now >= Math.max(due, schedule.at) + GRACE_MS;
    const mayGo = now >= due && (isOwnTurn || isForfeit);
    const next = mayGo ? this.#choose(schedule.turn) : undefined;
    const charged = Math.max(0, (next?.tokens ?? 0) + this.#usualExtra);
    if (next) schedule = afterTurn(isOwnTurn ? schedule : { ...schedule, waiting: {} }, this.#rate, charged, now);

    // Calls that cannot get a slot must not hold up other processes.
    const left = mayGo && !next ? [] : [...this.#waiters].filter((waiter) => waiter !== next);
    const { [id]: announced, ...others } = schedule.waiting;
    const waiting = summaryOf(left);
    if (next || owed !== 0 || prioritiesIn(waiting) !== prioritiesIn(announced)) {
      const all = left.length > 0 ? { ...others, [id]: waiting } : others;
      if (!(await this.#write({ ...schedule, at: now, waiting: all }))) return 0;
      this.#owed -= owed;
    }
    if (next) {
      this.#waiters.delete(next);
      next.grant({ settle: (used) => this.#settle(used, next.tokens, charged) });
      return 0;
    }
    if (this.#waiters.size === 0) return 0;
    const wakeAt = due > now ? due : now + POLL_MS;
    for (const { askedAt, slot } of left) if (wakeAt - askedAt > PARK_AFTER_MS) slot?.park();
    return wakeAt - clock.now();
  }

  /** The first in line that can have a slot. Those behind it give theirs up if it needs one. */
  #choose(turn: number): Waiter | undefined {
    const order = offeredTo(turn);
    const line = [...this.#waiters].sort(
      (a, b) => order.indexOf(a.priority) - order.indexOf(b.priority) || a.since - b.since,
    );
    if (line[0]?.slot?.reclaim() === false) for (const { slot } of line.slice(1)) slot?.park();
    return line.find(({ slot }) => slot?.reclaim() ?? true);
  }

  #settle(used: number, estimate: number, charged: number): void {
    if (this.#rate.tokens === Number.POSITIVE_INFINITY) return;
    this.#owed += Math.round(used - charged);
    this.#usualExtra += (used - estimate - this.#usualExtra) / 4;
    this.#nudge();
  }

  async #read(): Promise<void> {
    const { bus } = this.#core;
    const head = await bus.head(this.#journal);
    if (head === this.#head) return;
    const last = head > 0 ? (await bus.read(this.#journal, head - 1)).at(-1) : undefined;
    this.#head = last?.position ?? head;
    this.#schedule = Schedule.safeParse(parseJson(last?.data ?? '')).data ?? UNUSED;
  }

  async #write(schedule: Schedule): Promise<boolean> {
    const { bus, clock } = this.#core;
    const position = await bus.append(
      this.#journal,
      JSON.stringify({ v: 1, nonce: clock.unique(), ...schedule }),
      this.#head,
    );
    if (position === 'conflict') return false;
    [this.#head, this.#schedule] = [position, schedule];
    if (this.#mayTrim && ++this.#appends % TRIM_EVERY === 0) void this.#trim(position);
    return true;
  }

  /** Only the last record counts. A NATS user that serves one role may not delete the others. */
  async #trim(head: Position): Promise<void> {
    const { bus, log } = this.#core;
    try {
      const positions = (await bus.read(this.#journal, 0, 10 * TRIM_EVERY)).map(({ position }) => position);
      await bus.erase(
        this.#journal,
        positions.filter((position) => position < head),
      );
    } catch (err) {
      this.#mayTrim = false;
      log.debug({ err }, "this process leaves a rate's old records");
    }
  }
}

/** @internal By alias. Aliases for one model at one endpoint share a limiter, with the lowest of their rates. */
export function openRateLimiters(core: Core, { models }: Loop): Map<string, RateLimiter> {
  const keyOf = (config: ModelConfig) => JSON.stringify([config.call ? null : endpointOf(config), config.model]);
  const limiters = new Map<string, RateLimiter>();
  for (const key of new Set([...models.values()].filter(({ rate }) => rate).map(keyOf))) {
    const aliases = [...models].filter(([, config]) => keyOf(config) === key);
    const lowest = (part: keyof Rate) => Math.min(...aliases.flatMap(([, { rate }]) => rate?.[part] ?? []));
    const journal = journals.rate(sha256(key, 16));
    const limiter = new RateLimiter(core, journal, { requests: lowest('requests'), tokens: lowest('tokens') });
    for (const [alias] of aliases) limiters.set(alias, limiter);
  }
  return limiters;
}

/** What an assignment's calls are put in line by. */
export const standingOf = ({ payload, timestamp }: Envelope<'assignment'>) => ({
  priority: payload.priority ?? 'normal',
  since: Date.parse(timestamp) || 0,
});
