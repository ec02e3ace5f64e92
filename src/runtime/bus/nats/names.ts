/** The streams and subjects of one prefix. */
import { consumerName, encodeToken, type JournalId, type Mailbox, mailboxSubject } from '../../../protocol/subjects.ts';

/** The header that says when a timer is due, in epoch milliseconds. */
export const DUE_HEADER = 'Loop-Due';

export const QUEUE_KINDS = ['inbox', 'submit', 'control', 'timer'] as const;
const KINDS = [...QUEUE_KINDS, 'log', 'dead'] as const;
export type StreamKind = (typeof KINDS)[number];

/** What follows the kind in all of a stream's subjects. */
const WILDCARDS = { inbox: '*.*', submit: '*', control: '*', timer: '*.*', log: '*.*', dead: '' };

/** A subject, perhaps with wildcards, and the stream that stores it. */
export interface StreamSubject {
  stream: string;
  subject: string;
}

/** A mailbox's durable consumer. */
export interface Durable extends StreamSubject {
  name: string;
  /** Its messages say when they are due. */
  timed: boolean;
}

export class Names {
  readonly #prefix: string;
  /** The object store's bucket. */
  readonly bucket: string;
  readonly blobStream: string;

  constructor(prefix: string) {
    this.#prefix = prefix;
    this.bucket = `${prefix.toUpperCase()}_BLOBS`;
    this.blobStream = `OBJ_${this.bucket}`;
  }

  subject(rest: string): string {
    return `${this.#prefix}.${rest}`;
  }

  streamSubject(kind: StreamKind, rest = WILDCARDS[kind]): StreamSubject {
    return { stream: `${this.#prefix}_${kind}`.toUpperCase(), subject: this.subject(rest ? `${kind}.${rest}` : kind) };
  }

  /** Finds the stream of a subject that has its prefix. */
  resolve(subject: string): StreamSubject | undefined {
    const kind = KINDS.find((each) => each === subject.split('.')[1]);
    return kind && { ...this.streamSubject(kind), subject };
  }

  journal(journal: JournalId): StreamSubject {
    return this.streamSubject('log', journal);
  }

  /** The journal that a subject of the log names. */
  journalOf(subject: string): JournalId {
    const [, , task, name] = subject.split('.');
    return `${task}.${name}`;
  }

  /** Timers have a subject for each task, so that one task's can be found and dropped. */
  timers(loop: string, task: string): StreamSubject {
    return this.streamSubject('timer', `${encodeToken(loop)}.${encodeToken(task)}`);
  }

  /** Where mail for the mailbox is published. */
  mailbox(mailbox: Mailbox): StreamSubject {
    if (mailbox.kind === 'timer') return this.timers(mailbox.loop, '~');
    return { ...this.streamSubject(mailbox.kind), subject: this.subject(mailboxSubject(mailbox)) };
  }

  consumer(mailbox: Mailbox): Durable {
    const target =
      mailbox.kind === 'timer' ? this.streamSubject('timer', `${encodeToken(mailbox.loop)}.*`) : this.mailbox(mailbox);
    return { ...target, name: consumerName(mailbox), timed: mailbox.kind === 'timer' };
  }
}
