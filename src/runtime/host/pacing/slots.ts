/** The slots of one role in one process, which its mailboxes of all priorities share. */
import { Priority } from '../../../protocol/task-options.ts';
import { offeredTo } from './priority.ts';

/** A parked assignment stays in memory, so no more mail is taken for those past this many. */
const MAX_PARKED = 256;

/** One message's claim on a slot. */
export interface Slot {
  /** Lets other work have the slot, while this waits for something else. */
  park(): void;
  /** Says whether it has a slot again. If not, it gets the next that is free. */
  reclaim(): boolean;
}

const byPriority = <T>(make: () => T): Record<Priority, T> => ({ high: make(), normal: make(), low: make() });

export class Slots {
  readonly size: number;
  readonly #onRoom: () => void;
  #busy = 0;
  #turn = 0;
  #isDraining = false;
  /** The messages in hand, and those of them that are parked. */
  readonly #counts = byPriority(() => ({ held: 0, parked: 0 }));
  readonly #queued = byPriority(() => new Set<(isGranted: boolean) => void>());
  readonly #reclaiming = new Set<() => void>();

  /** `onRoom` is called when `roomFor` may have grown. */
  constructor(size: number, onRoom: () => void) {
    this.size = size;
    this.#onRoom = onRoom;
  }

  get busy(): number {
    return this.#busy;
  }

  /** How many messages of this priority to hold. While priorities compete, each has its next ones in hand. */
  roomFor(priority: Priority): number {
    const competes = Priority.options.some((other) => other !== priority && this.#counts[other].held > 0);
    return this.size * (competes ? 2 : 1) + Math.min(this.#counts[priority].parked, MAX_PARKED);
  }

  /** Does the work once it has a slot. Undefined if the process drains first. */
  async run<T>(priority: Priority, work: (slot: Slot) => Promise<T>): Promise<T | undefined> {
    const counts = this.#counts[priority];
    let isHeld = false;
    let isParked = false;
    const take = () => {
      if (isParked) counts.parked -= 1;
      [isHeld, isParked] = [true, false];
      this.#busy += 1;
    };
    const give = () => {
      isHeld = false;
      this.#busy -= 1;
      this.#grant();
    };
    const slot: Slot = {
      park: () => {
        if (!isHeld) return;
        isParked = true;
        counts.parked += 1;
        give();
        this.#onRoom();
      },
      reclaim: () => {
        if (!isHeld) this.#reclaiming.add(take);
        this.#grant();
        return isHeld;
      },
    };

    counts.held += 1;
    try {
      if (this.#busy < this.size) take();
      else if (!this.#isDraining) {
        this.#onRoom();
        await new Promise((resolve) => this.#queued[priority].add((isGranted) => resolve(isGranted && take())));
      }
      return isHeld ? await work(slot) : undefined;
    } finally {
      counts.held -= 1;
      if (isParked) counts.parked -= 1;
      this.#reclaiming.delete(take);
      if (isHeld) give();
    }
  }

  drain(): void {
    this.#isDraining = true;
    for (const queue of Object.values(this.#queued)) {
      for (const refuse of queue) refuse(false);
      queue.clear();
    }
  }

  /** Work that has begun comes first. */
  #grant(): void {
    while (this.#busy < this.size) {
      const queues = [this.#reclaiming, ...offeredTo(this.#turn).map((priority) => this.#queued[priority])];
      const queue: Set<(isGranted: boolean) => void> | undefined = queues.find(({ size }) => size > 0);
      const [next] = queue ?? [];
      if (!next) return;
      queue?.delete(next);
      if (queue !== this.#reclaiming) this.#turn += 1;
      next(true);
    }
  }
}
