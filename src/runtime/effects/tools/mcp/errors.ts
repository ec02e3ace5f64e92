/** Classifies what the MCP client throws. */
import {
  InsufficientScopeError,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  SseError,
  UnauthorizedError,
} from '@modelcontextprotocol/client';
import { hasCode } from '../../../common/system-errors.ts';

/** Outside the range that JSON-RPC reserves. It is never sent: it ends a request whose stream closed with no reply. */
export const STREAM_ENDED = -1_000_001;

export const isSdkError = (error: unknown, code: SdkErrorCode) => error instanceof SdkError && error.code === code;

export function httpStatusOf(error: unknown): number | undefined {
  if (error instanceof SdkHttpError) return error.status;
  return error instanceof SseError ? error.code : undefined;
}

/** What a restarted server answers to a session that it has forgotten: 404 by the standard, and often 400. */
export const isSessionExpired = (error: unknown) => [400, 404].includes(httpStatusOf(error) ?? 0);

export const isAccessDenied = (error: unknown) =>
  error instanceof UnauthorizedError ||
  error instanceof InsufficientScopeError ||
  [401, 403].includes(httpStatusOf(error) ?? 0);

/** The server answered the request with an error of its own. */
export const isErrorReply = (error: unknown) => error instanceof ProtocolError && error.code !== STREAM_ENDED;

/** The token could not be renewed just now, so the request was not made again. */
export class RenewalFailed extends Error {}

/** Whether the request is known not to have been run. A gateway's 5xx says nothing of the server behind it. */
export function wasNotRun(error: unknown): boolean {
  const cause = error instanceof Error ? error.cause : undefined;
  return (
    (httpStatusOf(error) ?? 500) < 500 ||
    error instanceof RenewalFailed ||
    isSdkError(error, SdkErrorCode.NotConnected) ||
    hasCode(cause, 'ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT')
  );
}
