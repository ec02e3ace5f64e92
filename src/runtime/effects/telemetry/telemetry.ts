/** What the host needs of a trace exporter, and the variables that set one up. */
import type { AgentState } from '../../../actors/agent/machine.ts';
import type { SupervisorState } from '../../../actors/supervisor/machine.ts';
import type { JournalRecord } from '../../../protocol/record.ts';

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
