/** The streams and subjects of one prefix. */
import { consumerName, encodeToken, type JournalId, type Mailbox, mailboxSubject } from '../../../protocol/subjects.ts';

const KINDS = ['inbox', 'submit', 'control', 'timer', 'log', 'dead'] as const;
type StreamKind = (typeof KINDS)[number];

/** A subject, perhaps with wildcards, and the stream that stores it. */
export interface Place {
  stream: string;
  subject: string;
}

/** A mailbox's durable consumer. */
export interface Durable extends Place {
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

  place(kind: StreamKind, rest?: string): Place {
    return { stream: `${this.#prefix}_${kind}`.toUpperCase(), subject: this.subject(rest ? `${kind}.${rest}` : kind) };
  }

  placeOf(subject: string): Place | undefined {
    const kind = KINDS.find((each) => each === subject.split('.')[1]);
    return kind && { ...this.place(kind), subject };
  }

  journal(journal: JournalId): Place {
    return this.place('log', journal);
  }

  /** The journal that a subject of the log names. */
  journalOf(subject: string): JournalId {
    const [, , task, name] = subject.split('.');
    return `${task}.${name}`;
  }

  /** Timers have a subject for each task, so that one task's can be found and dropped. */
  timers(loop: string, task: string): Place {
    return this.place('timer', `${encodeToken(loop)}.${encodeToken(task)}`);
  }

  /** Where mail for the mailbox is published. */
  mailbox(mailbox: Mailbox): Place {
    if (mailbox.kind === 'timer') return this.timers(mailbox.loop, '~');
    return { stream: this.place(mailbox.kind).stream, subject: this.subject(mailboxSubject(mailbox)) };
  }

  consumer(mailbox: Mailbox): Durable {
    const place =
      mailbox.kind === 'timer' ? this.place('timer', `${encodeToken(mailbox.loop)}.*`) : this.mailbox(mailbox);
    return { ...place, name: consumerName(mailbox), timed: mailbox.kind === 'timer' };
  }
}
