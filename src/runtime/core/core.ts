/** What every part of one runtime shares. The stores open at their first use, so a loop pays only for what it has. */

import type { Logger } from 'pino';
import type { Envelope } from '../../protocol/envelope.ts';
import type { Bus } from '../bus/bus.ts';
import type { Clock } from '../common/clock.ts';
import type { MemoryStore } from '../effects/memory/memory.ts';
import type { Telemetry } from '../effects/telemetry/telemetry.ts';
import type { Workspaces } from '../effects/workspace/workspace.ts';
import type { Views } from '../journal/cache/store.ts';

export interface Core {
  bus: Bus;
  clock: Clock;
  log: Logger;
  /** Set once this process serves a loop. Its log then holds the text of tasks only at the level `debug`. */
  isService?: boolean;
  /** The data folder. */
  data: string;
  /** Whether commands must run confined. */
  sandbox: boolean;
  /** Those of the process's own variables. */
  secrets: string[];
  /** Absent unless traces are exported. */
  telemetry?: Telemetry;
  /** Each hears every message that this process journals, and must not throw. */
  observers: Set<(message: Envelope) => void>;
  /** Tell a person of something as it happens, and of something that needs them. */
  notify(text: string): void;
  warn(text: string): void;
  workspaces(): Promise<Workspaces>;
  memory(): Promise<MemoryStore>;
  /** @internal Kept out of the declarations, since lmdb's own do not compile in a project that checks its libraries. */
  views(): Promise<Views>;
  close(): Promise<void>;
}
