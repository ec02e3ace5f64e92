/** Decides from the standard `OTEL_*` variables whether traces are exported. If not, no more is loaded. */

import type { Logger } from 'pino';
import { otlpSetting, type Telemetry, type Variables } from './telemetry.ts';

function isTracingEnabled(env: Variables): boolean {
  if (env.OTEL_SDK_DISABLED?.trim().toLowerCase() === 'true') return false;
  const exporters = env.OTEL_TRACES_EXPORTER?.toLowerCase().match(/[^\s,]+/g);
  return exporters ? exporters.includes('otlp') : otlpSetting(env, 'ENDPOINT') !== undefined;
}

export async function openTelemetry(env: Variables, log: Logger): Promise<Telemetry | undefined> {
  return isTracingEnabled(env) ? (await import('./export.ts')).startExport(env, log) : undefined;
}
