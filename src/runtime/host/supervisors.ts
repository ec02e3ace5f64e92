/** Runs tasks' supervisors in this process. It keeps the open ones' states, as a cache of their journals. */
import { LRUCache } from 'lru-cache';
import { timestamp } from '../../actors/base/actor.ts';
import { supervisorActor } from '../../actors/supervisor/actor.ts';
import type { SupervisorState } from '../../actors/supervisor/machine.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import { envelopesOf, parseRecord } from '../../protocol/record.ts';
import { journals, type Mailbox, SUPERVISOR } from '../../protocol/subjects.ts';
import type { Core } from '../core/core.ts';
import { isSameMessage, Journal } from '../journal/journal.ts';
import { type DeliveryResult, deadLetterReason, Host } from './host.ts';
import type { HostedLoop } from './hosted.ts';
import { KeyedQueue } from './keyed-queue.ts';
import { deadLetter, supervisorMailboxFor } from './mail.ts';
import { supervisorHooks } from './supervisor-hooks.ts';

/** Tasks may wait for days and in any number, and one that is not cached costs only a read of its journal. */
const CACHED_TASKS = { running: 20_000, waiting: 1000 };
/** A dependency that is on its way arrives within a few redeliveries. */
const LEASES_TO_HOLD = 6;
const MAX_HELD = 1000;
const STEP_ID = /^(a\d+)\.(\d+)$/;

type TaskJournal = Journal<SupervisorState>;

const cacheOf = (maxSize: number) => new LRUCache<string, TaskJournal>({ maxSize, sizeCalculation: () => 1 });

/** One message's turn at a task. */
interface TaskHandle {
  journal: TaskJournal;
  host: Host<SupervisorState>;
  hosted: HostedLoop;
}

export class Supervisors {
  readonly core: Core;
  readonly #onSettled: (outcome: Outcome) => void;
  readonly #queue = new KeyedQueue();
  readonly #running = cacheOf(CACHED_TASKS.running);
  readonly #waiting = cacheOf(CACHED_TASKS.waiting);

  constructor(core: Core, onSettled: (outcome: Outcome) => void) {
    this.core = core;
    this.#onSettled = onSettled;
  }

  /** `work` may be given a state that is out of date: a new task's is taken to be empty, and is not read. */
  withJournal<T>(taskId: string, work: (journal: TaskJournal) => Promise<T>, { isNew = false } = {}): Promise<T> {
    return this.#queue.take(taskId, async () => {
      const cached = this.#running.get(taskId) ?? this.#waiting.get(taskId);
      const journal = cached ?? new Journal(this.core, journals.of(taskId, SUPERVISOR), supervisorActor);
      if (!cached && !isNew) await journal.catchUp();
      try {
        return await work(journal);
      } finally {
        const { value } = journal.state;
        this.#running.set(taskId, value === 'running' ? journal : undefined);
        this.#waiting.set(taskId, value === 'waiting' ? journal : undefined);
      }
    });
  }

  /** `work` is given the journal as of now. */
  withCurrentJournal<T>(taskId: string, work: (journal: TaskJournal) => Promise<T>): Promise<T> {
    return this.withJournal(taskId, (journal) => journal.catchUp().then(() => work(journal)), { isNew: true });
  }

  /** The task's state as of now. */
  look(taskId: string): Promise<SupervisorState> {
    return this.withCurrentJournal(taskId, async ({ state }) => state);
  }

  /** The same, where that costs only a read of what is new. */
  async lookIfCached(taskId: string): Promise<SupervisorState | undefined> {
    return this.#running.has(taskId) || this.#waiting.has(taskId) ? this.look(taskId) : undefined;
  }

  hostOf(journal: TaskJournal, hosted: HostedLoop | undefined): Host<SupervisorState> {
    return new Host(this.core, journal, supervisorHooks(this.core, journal, hosted, this.#onSettled));
  }

  /** Resolves once the message can be acknowledged. */
  receive(hosted: HostedLoop, mailbox: Mailbox, mail: Envelope, claim: number): Promise<void> {
    return this.withJournal(mail.task_id, async (journal) => {
      const turn = { journal, host: this.hostOf(journal, hosted), hosted };
      const origin = journal.state.context.origin;
      const message = origin && mail.trace_id !== origin.trace_id ? { ...mail, trace_id: origin.trace_id } : mail;
      if (origin && origin.payload.loop !== hosted.name) {
        await this.core.bus.send([
          this.#deadLetter(turn, message, `the task belongs to the loop "${origin.payload.loop}"`),
        ]);
        return;
      }
      if (origin?.payload.priority) await hosted.lanes.refresh(origin.payload.priority);
      const isDue = mailbox.kind === 'timer' && message.type !== 'timer';
      if (isDue) {
        await journal.catchUp();
        // Whoever took it may have died before sending what it caused, and its holder has acknowledged it. So the timer
        // answers for it, in place of the delivery on its record.
        const taken = journal.seen.get(message.idempotency_key);
        if (isSeen(journal, message)) await turn.host.deliver(message, taken?.claim);
      } else if (!(await this.#holdIfEarly(turn, message))) {
        await this.#reportRefusal(turn, message, await turn.host.deliver(message, claim));
      }
      await this.#releaseHeld(turn, isDue ? message : undefined);
    });
  }

  /** The ids in `depends_on` that none of the task's journals holds. */
  async #missingDependencies({ ids }: TaskJournal, { id, type, task_id, depends_on }: Envelope): Promise<string[]> {
    const [, own, count] = STEP_ID.exec(id) ?? [];
    const missing: string[] = [];
    for (const dependency of depends_on.filter((other) => !ids.has(other))) {
      const [, assignment = '', step] = STEP_ID.exec(dependency) ?? [];
      // A worker mails nothing before it has journaled all that led to it.
      if (assignment === own && ids.has(assignment) && Number(step) < Number(count)) continue;
      // A late result must wait until the supervisor itself has heard of the question that it settles.
      const stored =
        ids.has(assignment) && type !== 'late' ? await this.core.bus.read(journals.of(task_id, assignment)) : [];
      const found = stored.some(({ journal, data }) =>
        envelopesOf(parseRecord(journal, data)).some((some) => some.id === dependency),
      );
      if (!found) missing.push(dependency);
    }
    return missing;
  }

  /** Journals a message that has come too early, and says whether it had. */
  async #holdIfEarly({ journal, host, hosted }: TaskHandle, input: Envelope): Promise<boolean> {
    for (;;) {
      if (isSeen(journal, input) || !isOpen(journal) || (await this.#missingDependencies(journal, input)).length === 0)
        return false;
      if ((await journal.catchUp()).length > 0) continue;
      const at = this.core.clock.now();
      const data = JSON.stringify(input);
      const expiry = {
        kind: 'timer',
        loop: hosted.name,
        task: input.task_id,
        at: at + LEASES_TO_HOLD * hosted.leaseMs,
        data,
      } as const;
      if (journal.held.some((other) => isSameMessage(other, input))) await this.core.bus.send([expiry]);
      else if (!(await host.append({ input, at, hold: 'held' }, [expiry]))) continue;
      return true;
    }
  }

  /** Takes the held messages whose dependencies have come, and gives up those whose time or task is over. */
  async #releaseHeld(turn: TaskHandle, due: Envelope | undefined): Promise<void> {
    const { journal, host } = turn;
    for (let index = 0; ; index++) {
      const input = journal.held[index];
      if (!input) return;
      const missing = await this.#missingDependencies(journal, input);
      const isOver = !isOpen(journal) || journal.held.length > MAX_HELD || (due && isSameMessage(due, input));
      if (missing.length > 0 && !isOver) continue;
      const receipt = missing.length === 0 ? await host.deliver(input, undefined) : undefined;
      if (journal.held.includes(input)) {
        const why = receipt ? deadLetterReason(receipt) : `its dependencies never came: ${missing.join(', ')}`;
        const entry = { input, at: this.core.clock.now(), hold: 'expired' } as const;
        if (!(await host.append(entry, why ? [this.#deadLetter(turn, input, why)] : []))) await journal.catchUp();
      }
      index = -1;
    }
  }

  /** A message that was turned down goes to the dead letters, and on the record of a task that is still open. */
  async #reportRefusal(turn: TaskHandle, message: Envelope, receipt: DeliveryResult): Promise<void> {
    const reason = deadLetterReason(receipt);
    if (reason === undefined) return;
    const { journal, host } = turn;
    await this.core.bus.send([this.#deadLetter(turn, message, reason)]);
    while (isOpen(journal)) {
      const at = this.core.clock.now();
      const { task_id, trace_id, from, type } = message;
      const id = `r${journal.length + 1}`;
      const input: Envelope = {
        v: 1,
        id,
        task_id,
        trace_id,
        from: SUPERVISOR,
        to: from,
        timestamp: timestamp(at),
        version: 1,
        type: 'refusal',
        payload: { reason: `A ${type} from ${from} was refused: ${reason}` },
        depends_on: [],
        idempotency_key: `${task_id}/${id}`,
      };
      if (await host.append({ input, at })) return;
      await journal.catchUp();
    }
  }

  /** A held message is given up in another's turn, so its type says where it came from. */
  #deadLetter({ hosted }: TaskHandle, message: Envelope, reason: string) {
    const mailbox = supervisorMailboxFor(hosted.name, message.type);
    return deadLetter(this.core, hosted, mailbox, JSON.stringify(message), reason);
  }
}

function isSeen({ seen }: TaskJournal, { idempotency_key, version }: Envelope): boolean {
  return version <= (seen.get(idempotency_key)?.version ?? -1);
}

function isOpen({ state: { context } }: TaskJournal): boolean {
  return context.task !== undefined && context.task.end.outcome === undefined;
}
