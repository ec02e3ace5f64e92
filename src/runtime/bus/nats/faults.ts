/** Sorts what goes wrong on NATS into what passes, what is the caller's to handle, and what the user must mend. */
import { RefusedError } from '../../../protocol/errors.ts';
import { StoreFull } from '../limits.ts';

/** JetStream's error codes that have a meaning here. */
export const CODES = {
  consumerNotFound: 10014,
  messageNotFound: 10037,
  sequenceNotFound: 10043,
  deleteFailed: 10057,
  streamExists: 10058,
  streamNotFound: 10059,
  subjectsOverlap: 10065,
  wrongLastSequence: 10071,
} as const;

/** Trying again may help. If the request was a write, it may or may not have been made. */
export class Outage extends Error {}

/** An outage that has lasted too long for one request to wait. */
export class Unavailable extends RefusedError {
  constructor(where: string, outage: Outage) {
    super(`NATS at ${where} is not available (${outage.message}). Check its servers and streams, then try again.`);
  }
}

export class Forbidden extends RefusedError {
  readonly subject: string;

  constructor(operation: string, subject: string) {
    const verb = operation === 'publish' ? 'publish to' : 'subscribe to';
    super(`NATS does not let this user ${verb} ${subject}. Connect as a user who has that permission.`);
    this.subject = subject;
  }
}

/** JetStream understood the request and said no. */
class Declined extends RefusedError {
  readonly code: number;

  constructor(subject: string, code: number, description: string) {
    super(`NATS refused a request. It answered "${description}" to ${subject}.`);
    this.code = code;
  }
}

/** No leader, another conditional write in flight on the subject, and too many requests. */
const PASSING = new Set([10008, 10009, 10118, 10164, 10167, 10194]);
const PASSING_WORDS = /temporarily|offline|not leader|store is closed|stream closed|shutting down/i;
const FULL_WORDS = /maximum bytes|insufficient|resource limits|no space|too large/;

export function faultOf(subject: string, { err_code, description }: { err_code: number; description: string }): Error {
  if (PASSING.has(err_code) || PASSING_WORDS.test(description)) return new Outage(description);
  if (!FULL_WORDS.test(description)) return new Declined(subject, err_code, description);
  return new StoreFull(
    `The NATS store is full ("${description}" for ${subject}). Nothing stored before is lost: run \`loopwright prune\`, ` +
      'or give the stream (max_bytes) or the server (max_file_store) more room.',
  );
}

/** For `catch`: turns these refusals into undefined. */
export function ignoring(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof Declined && codes.includes(error.code)) return undefined;
    throw error;
  };
}
