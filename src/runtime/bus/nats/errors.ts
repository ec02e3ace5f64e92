/** The errors of NATS, by who deals with them: a retry, the caller or the user. */
import { OutageError, RefusedError } from '../../../protocol/errors.ts';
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
  limitRequired: 10113,
  limitTooHigh: 10122,
} as const;

/** Trying again may help. If the request was a write, it may or may not have been made. */
export class TransientError extends Error {}

export class NoResponders extends TransientError {}

/** An outage that has lasted too long for one request to wait. */
export class Unavailable extends OutageError {
  constructor(servers: string, cause: TransientError) {
    super(`NATS at ${servers} is not available (${cause.message}). Check its servers and streams, then try again.`);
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

/** By error code: the setting of the account that stands in the way. */
const ACCOUNT_ADVICE: Record<number, string> = {
  10026: "Raise the account's max_consumers.",
  10027: "Raise the account's max_streams: Loopwright needs 7.",
  10039: 'Enable JetStream for the account, or set NATS_JS_DOMAIN to a domain in which it has it.',
  [CODES.limitRequired]: 'The account has max_bytes_required: make this stream with a limit, or turn that off.',
  10121: "Raise the account's max_ack_pending.",
  [CODES.limitTooHigh]: "Raise the account's disk_max_stream_bytes.",
};

/** JetStream answered with an error code. */
class ApiError extends RefusedError {
  readonly code: number;

  constructor(subject: string, code: number, description: string) {
    super(`NATS refused a request. It answered "${description}" to ${subject}. ${ACCOUNT_ADVICE[code] ?? ''}`.trim());
    this.code = code;
  }
}

/** No leader, another conditional write in flight on the subject, and too many requests. */
const TRANSIENT_CODES = new Set([10008, 10009, 10118, 10164, 10167, 10194]);
const TRANSIENT_WORDS = /temporarily|offline|not leader|store is closed|stream closed|shutting down/i;
const FULL_WORDS = /maximum bytes|insufficient|resource limits|no space|too large/;

export function classifyError(
  subject: string,
  { err_code, description }: { err_code: number; description: string },
): Error {
  if (TRANSIENT_CODES.has(err_code) || TRANSIENT_WORDS.test(description)) return new TransientError(description);
  if (!FULL_WORDS.test(description)) return new ApiError(subject, err_code, description);
  return new StoreFull(
    `The NATS store is full ("${description}" for ${subject}). Nothing stored before is lost: run \`loopwright prune\`, ` +
      'or give the stream (max_bytes) or the server (max_file_store) more room.',
  );
}

export const hasApiCode = (error: unknown, ...codes: number[]) =>
  error instanceof ApiError && codes.includes(error.code);

/** For `catch`: turns these refusals into undefined. */
export function ignoring(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (hasApiCode(error, ...codes)) return undefined;
    throw error;
  };
}
