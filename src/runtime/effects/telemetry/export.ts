/** Sends spans to an OTLP collector in the background. It registers nothing globally, so a user's own SDK is left alone. */
import type { Logger } from 'pino';
import { messageOf } from '../../../protocol/text.ts';
import { LONGEST_TIMER_MS, withTimeout } from '../../common/clock.ts';
import { sha256 } from '../../common/hash.ts';
import * as otel from './opentelemetry.ts';
import { type Span, spansOf } from './spans.ts';
import { otlpSetting, type Telemetry, type Variables } from './telemetry.ts';

const EXPORTERS_BY_PROTOCOL = new Map(
  Object.entries({ 'http/protobuf': otel.ProtobufExporter, 'http/json': otel.JsonExporter }),
);

/** Shorter than the standard's 10 s, since a command that is done waits this long for a collector that is down. */
const TIMEOUT_MS = 2000;
const BATCH_SETTINGS = { scheduledDelayMillis: 1000, maxQueueSize: 8192 };

/** Any process comes to the same id for the same message. */
const spanIdOf = (trace_id: string, id: string) => sha256(`${trace_id}/${id}`, 16);

/** The exporter, or what is wrong with its settings. */
function createExporter(env: Variables, timeoutMillis: number): otel.SpanExporter | string {
  const protocol = otlpSetting(env, 'PROTOCOL') ?? 'http/protobuf';
  const Exporter = EXPORTERS_BY_PROTOCOL.get(protocol.toLowerCase());
  if (!Exporter) return `the OTLP protocol must be ${[...EXPORTERS_BY_PROTOCOL.keys()].join(' or ')}, not ${protocol}`;
  const base = env.OTEL_EXPORTER_OTLP_ENDPOINT?.trim() || 'http://localhost:4318';
  const url = env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT?.trim() || `${base.replace(/\/$/, '')}/v1/traces`;
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) return 'the OTLP endpoint must be an http:// or https:// URL';
  const headers = {
    ...otel.parseKeyPairsIntoRecord(env.OTEL_EXPORTER_OTLP_HEADERS),
    ...otel.parseKeyPairsIntoRecord(env.OTEL_EXPORTER_OTLP_TRACES_HEADERS),
  };
  return new Exporter({ url, headers, timeoutMillis });
}

function createResource(env: Variables) {
  const attributes = otel.parseKeyPairsIntoRecord(env.OTEL_RESOURCE_ATTRIBUTES);
  const name = env.OTEL_SERVICE_NAME?.trim() || attributes['service.name'] || 'loopwright';
  return otel
    .defaultResource()
    .merge(otel.resourceFromAttributes({ 'process.pid': process.pid, ...attributes, 'service.name': name }));
}

export function startExport(env: Variables, log: Logger): Telemetry | undefined {
  let isFailing = false;
  /** Once for each outage. */
  function warn(problem: unknown): void {
    if (!isFailing) log.warn({ problem: messageOf(problem) }, 'traces are not being exported');
    isFailing = true;
  }

  const asked = Number(otlpSetting(env, 'TIMEOUT'));
  const timeoutMs = asked > 0 && asked <= LONGEST_TIMER_MS ? asked : TIMEOUT_MS;
  const otlp = createExporter(env, timeoutMs);
  if (typeof otlp === 'string') return void warn(otlp);
  const exporter: otel.SpanExporter = {
    export: (spans, done) =>
      otlp.export(spans, (result) => {
        if (result.error) warn(result.error);
        else isFailing = false;
        done(result);
      }),
    shutdown: () => otlp.shutdown(),
  };

  let next = { traceId: '', spanId: '' };
  const provider = new otel.TracerProvider({
    resource: createResource(env),
    idGenerator: { generateTraceId: () => next.traceId, generateSpanId: () => next.spanId },
    spanProcessors: [new otel.BatchSpanProcessor({ exporter, ...BATCH_SETTINGS })],
  });
  const tracer = provider.getTracer('loopwright');

  function send(traceId: string, { id, parent, name, start, end, isRemote, error, attributes }: Span): void {
    next = { traceId, spanId: spanIdOf(traceId, id) };
    const above = parent && { traceId, spanId: spanIdOf(traceId, parent), traceFlags: otel.TraceFlags.SAMPLED };
    const span = tracer.startSpan(
      name,
      {
        kind: isRemote ? otel.SpanKind.CLIENT : otel.SpanKind.INTERNAL,
        startTime: new Date(Math.min(start, end)),
        attributes: { ...attributes, 'error.type': error },
      },
      above ? otel.trace.setSpanContext(otel.ROOT_CONTEXT, above) : otel.ROOT_CONTEXT,
    );
    if (error) span.setStatus({ code: otel.SpanStatusCode.ERROR });
    span.end(new Date(end));
  }

  return {
    hear(record, state, before) {
      try {
        for (const span of spansOf(record, state, before)) send(record.input.trace_id, span);
      } catch (error) {
        warn(error);
      }
    },
    async close() {
      const flushed = provider
        .shutdown()
        .catch(warn)
        .then(() => true);
      if (!(await withTimeout(flushed, timeoutMs))) warn('the collector did not take the last spans in time');
    },
  };
}
