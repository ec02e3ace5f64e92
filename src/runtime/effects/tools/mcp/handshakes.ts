/** The ways to greet an MCP server, and which to try after one fails. Each gets a connection of its own. */
import { ProtocolError, SdkErrorCode, UnsupportedProtocolVersionError } from '@modelcontextprotocol/client';
import type { McpServer } from '../../../config/loop.ts';
import { httpStatusOf, isSdkError } from './errors.ts';

export const HANDSHAKE_TIMEOUT_MS = 30_000;
/** An older program may ignore the probe, and this is how long that holds up its start. */
const STDIO_PROBE_MS = 2000;
const HTTP_PROBE_MS = 10_000;
const PROBE_FAILURES = [SdkErrorCode.EraNegotiationFailed, SdkErrorCode.RequestTimeout];

export interface Handshake {
  /** How long to wait for an answer to `server/discover`, before `initialize`. Absent: only `initialize` is sent. */
  probeMs?: number;
  /** The HTTP transport of 2024. */
  sse?: true;
  /** Whether the error of the handshake before it is a reason to try this one. */
  after?(error: unknown): boolean;
}

const STDIO: Handshake[] = [
  { probeMs: STDIO_PROBE_MS },
  // It was slow to start, and speaks only the current revision.
  { probeMs: HANDSHAKE_TIMEOUT_MS, after: (error) => error instanceof UnsupportedProtocolVersionError },
  // Some older programs exit or hang on any request that comes before `initialize`.
  { after: (error) => !(error instanceof ProtocolError) },
];

const HTTP: Handshake[] = [
  { probeMs: HTTP_PROBE_MS },
  { after: (error) => PROBE_FAILURES.some((code) => isSdkError(error, code)) },
  { sse: true, after: (error) => [400, 404, 405].includes(httpStatusOf(error) ?? 0) },
];

export function handshakesFor(config: McpServer): Handshake[] {
  if (!('url' in config)) return STDIO;
  return config.sse ? [{ sse: true }] : HTTP;
}
