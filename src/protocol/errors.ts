/** The errors that front ends show without a stack trace. */

/** A wrong call or file. The command exits 2. */
export class UsageError extends Error {
  override readonly name = 'UsageError';
}

/** No task has the id, or it was deleted. */
export class NoSuchTaskError extends UsageError {}

/** The id belongs to another task. */
export class TakenIdError extends UsageError {}

/** A well-formed request that could not be carried out: a late answer, a conflict, a full store. Exit 1. */
export class RefusedError extends Error {
  override readonly name = 'RefusedError';
}

/** The bus is out of reach or full. The same request may succeed later. */
export class OutageError extends RefusedError {}

/** Whether it is one of these errors, and so no bug. */
export const isExpected = (error: unknown): error is UsageError | RefusedError =>
  error instanceof UsageError || error instanceof RefusedError;
