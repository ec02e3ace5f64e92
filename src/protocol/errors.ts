/** The errors that front ends show without a stack trace. */

/** A wrong call or file. The command exits 2. */
export class UsageError extends Error {
  override readonly name = 'UsageError';
}

/** A well-formed request that could not be carried out: a late answer, a conflict, a full store. Exit 1. */
export class RefusedError extends Error {
  override readonly name = 'RefusedError';
}
