/** The servers, each loaded at its first use. */
import { type Loop, lazy, type Runtime, type ServeOptions, type Service } from '../runtime/index.ts';
import type { HttpOptions, HttpService } from './options.ts';

export type { HttpOptions, HttpService };

/** Serves the loop's roles as `runtime.serve` does, with its HTTP API, health, metrics and MCP. */
export const serveHttp: (runtime: Runtime, loop: Loop, options: HttpOptions) => Promise<HttpService> = lazy(
  async () => (await import('./service.ts')).serveHttp,
);

/** Serves the loop's roles, and offers it as an MCP tool on standard input and output until that input ends. */
export const serveMcp: (runtime: Runtime, loop: Loop, options?: ServeOptions) => Promise<Service> = lazy(
  async () => (await import('./mcp/stdio.ts')).serveMcp,
);
