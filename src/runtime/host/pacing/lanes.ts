/**
 * Sends a task's assignments to its role's mailbox for that priority, if somebody serves it. An external role, a worker
 * of the first release and a NATS user with that release's permissions take mail only from the role's own.
 */
import type { Definition } from '../../../protocol/definition.ts';
import { type Mailbox, mailboxSubject, SUPERVISOR } from '../../../protocol/subjects.ts';
import type { Priority } from '../../../protocol/task-options.ts';
import type { Outgoing } from '../../bus/bus.ts';
import type { Core } from '../../core/core.ts';

const TRUSTED_MS = 3000;

/** The mailboxes for high and low priority beside this one, if it is a role's. */
export const lanesOf = (mailbox: Mailbox): Extract<Mailbox, { kind: 'inbox' }>[] =>
  mailbox.kind === 'inbox' && mailbox.role !== SUPERVISOR
    ? [
        { ...mailbox, priority: 'high' },
        { ...mailbox, priority: 'low' },
      ]
    : [];

export class Lanes {
  readonly #core: Core;
  readonly #definition: Definition;
  readonly #served = new Set<string>();
  #look: { until: number; done: Promise<unknown> } | undefined;

  constructor(core: Core, definition: Definition) {
    this.#core = core;
    this.#definition = definition;
  }

  /** Finds out which are served, before a message of a task with this priority is decided. */
  async refresh(priority: Priority | undefined): Promise<void> {
    if (!priority) return;
    const { bus, clock } = this.#core;
    const { name: loop, roles } = this.#definition;
    const look = async (lane: Mailbox) =>
      (await bus.isServed(lane).catch(() => false))
        ? this.#served.add(mailboxSubject(lane))
        : this.#served.delete(mailboxSubject(lane));
    if (!this.#look || this.#look.until <= clock.now()) {
      const lanes = roles.flatMap(({ name: role }) => lanesOf({ kind: 'inbox', loop, role }));
      this.#look = { until: clock.now() + TRUSTED_MS, done: Promise.all(lanes.map(look)) };
    }
    await this.#look.done;
  }

  redirect(write: Outgoing, priority: Priority | undefined): Outgoing {
    if (write.kind !== 'mail' || !priority) return write;
    const lane = lanesOf(write.mailbox).find((each) => each.priority === priority);
    return lane && this.#served.has(mailboxSubject(lane)) ? { ...write, mailbox: lane } : write;
  }
}

/** The lanes that `run` must take from. It opens no other, since mail would go there and be left when it ends. */
export async function lanesInUse(
  { bus }: Core,
  mailboxes: Mailbox[],
  priority: Priority | undefined,
): Promise<Mailbox[]> {
  if (!priority) return [];
  const withMail = (await bus.queues()).flatMap(({ mailbox, waiting }) => (waiting > 0 ? mailboxSubject(mailbox) : []));
  const lanes = mailboxes.flatMap(lanesOf).filter((lane) => lane.priority === priority);
  const inUse = await Promise.all(
    lanes.map(async (lane) => withMail.includes(mailboxSubject(lane)) || bus.isServed(lane)),
  );
  return lanes.filter((_, index) => inUse[index]);
}
