/** Decides from the standard `OTEL_*` variables whether traces are exported. If not, no more is loaded. */
import type { Logger } from 'pino';
import type { AgentState } from '../../actors/agent/machine.ts';
import type { SupervisorState } from '../../actors/supervisor/machine.ts';
import type { JournalRecord } from '../../protocol/record.ts';

export type ActorState = AgentState | SupervisorState;
export type Variables = Record<string, string | undefined>;

export interface Telemetry {
  /** Hears each record that this process stored, with its actor's state on each side of it. Never throws or waits. */
  hear(record: JournalRecord, state: ActorState, before: ActorState): void;
  /** Sends what is left, for no longer than one export may take. Never rejects. */
  close(): Promise<void>;
}

/** A setting of the exporter. The variable for traces goes before the one for all signals. */
export const otlpSetting = (env: Variables, name: string): string | undefined =>
  env[`OTEL_EXPORTER_OTLP_TRACES_${name}`]?.trim() || env[`OTEL_EXPORTER_OTLP_${name}`]?.trim() || undefined;

function isWanted(env: Variables): boolean {
  if (env.OTEL_SDK_DISABLED?.trim().toLowerCase() === 'true') return false;
  const exporters = env.OTEL_TRACES_EXPORTER?.toLowerCase().match(/[^\s,]+/g);
  return exporters ? exporters.includes('otlp') : otlpSetting(env, 'ENDPOINT') !== undefined;
}

export async function openTelemetry(env: Variables, log: Logger): Promise<Telemetry | undefined> {
  return isWanted(env) ? (await import('./export.ts')).startExport(env, log) : undefined;
}
