import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { pino } from 'pino';
import { expect, it, onTestFinished } from 'vitest';
import { openRuntime } from '../../../src/index.ts';
import { messagesOf, onBothBuses, tempFolder } from '../../support/runtime.js';
import { CALL, echoLoop, startLoops } from '../queries/loops.js';

const ERROR = 2;

const plain = (attributes) => Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));

/** An OTLP receiver on loopback. `env` points a runtime at it. */
async function startReceiver(reply = (response) => response.end()) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push({ path: request.url, headers: request.headers, body: await buffer(request) });
    reply(response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: url,
    OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
    OTEL_EXPORTER_OTLP_TIMEOUT: '60000',
  };
  const spans = () =>
    requests
      .flatMap(({ body }) => JSON.parse(body).resourceSpans)
      .flatMap(({ resource, scopeSpans }) =>
        scopeSpans
          .flatMap((scope) => scope.spans)
          .map((span) => ({ ...span, attributes: plain(span.attributes), resource: plain(resource.attributes) })),
      );
  return { url, env, requests, spans };
}

/** Each span as its path from the root, with its error. A missing parent shows as `?`. */
function pathsOf(spans) {
  const byId = new Map(spans.map((span) => [span.spanId, span]));
  expect(byId.size).toBe(spans.length);
  const path = (span) =>
    span?.parentSpanId ? `${path(byId.get(span.parentSpanId))} > ${span.name}` : (span?.name ?? '?');
  return spans
    .map((span) => path(span) + (span.status.code === ERROR ? ` !${span.attributes['error.type']}` : ''))
    .sort();
}

/** Does the work on a runtime with these variables, closes it, and gives the warnings that it logged. */
async function traced(env, work = async (runtime) => expect((await runtime.run(echoLoop())).status).toBe('succeeded')) {
  const warnings = [];
  const log = pino({ level: 'warn' }, { write: (line) => warnings.push(JSON.parse(line).problem) });
  const runtime = await openRuntime({ data: tempFolder(), env, log });
  await work(runtime).finally(() => runtime.close());
  return warnings;
}

onBothBuses('traces, with a scripted model', (newWorld) => {
  it('makes one tree of a task that two runtimes serve, with figures and no text', async () => {
    const [world, receiver, loop] = [newWorld(), await startReceiver(), await startLoops()];
    async function serve(name, roles) {
      const more = { OTEL_SERVICE_NAME: name, OTEL_RESOURCE_ATTRIBUTES: 'team=a%20b,service.name=other' };
      const runtime = await world.open({ env: { ...world.options().env, ...receiver.env, ...more } });
      await runtime.serve(loop(), { roles });
      return runtime;
    }
    const runtimes = [await serve('front', ['supervisor', 'validator']), await serve('back', ['writer'])];
    const goal = 'private goal <call lookup> <call broken> <unsure> <say private answer>';
    await runtimes[0].submit(loop(), { goal, input: 'private input', id: 't1', wait: true });
    const [{ trace_id }] = await messagesOf(runtimes[0], 't1');
    await Promise.all(runtimes.map((runtime) => runtime.close()));

    const spans = receiver.spans();
    expect(pathsOf(spans).map((path) => path.replace('invoke_workflow notes', '*'))).toEqual([
      '*',
      '* > invoke_agent validator',
      '* > invoke_agent validator > chat checker-1',
      '* > invoke_agent writer',
      ...Array(4).fill('* > invoke_agent writer > chat writer-1'),
      '* > invoke_agent writer > execute_tool broken !tool_error',
      '* > invoke_agent writer > execute_tool lookup',
      '* > reflect need_reflection',
    ]);
    expect(new Set(spans.map(({ traceId }) => traceId))).toEqual(new Set([trace_id]));
    const [chat, agent] = ['chat writer-1', 'invoke_agent writer'].map((name) => spans.find((s) => s.name === name));
    expect(chat.resource).toMatchObject({ 'service.name': 'back', team: 'a b' });
    expect(agent.resource).toMatchObject({ 'service.name': 'front' });
    expect(chat.attributes).toMatchObject({
      'gen_ai.operation.name': 'chat',
      'gen_ai.request.model': 'writer-1',
      'gen_ai.usage.input_tokens': 100,
      'gen_ai.usage.output_tokens': 20,
      'loopwright.usage.cost': expect.closeTo(CALL.cost),
      'loopwright.task.id': 't1',
    });
    const times = [agent.startTimeUnixNano, chat.startTimeUnixNano, chat.endTimeUnixNano, agent.endTimeUnixNano];
    expect(times).toEqual(times.toSorted());
    expect(receiver.requests.map(({ body }) => body).join()).not.toContain('private');
  });
});

it('marks a failed model call, and the assignment and task that it ends', async () => {
  const receiver = await startReceiver();
  const loop = await startLoops(() => ({ status: 401, body: { error: { message: 'private refusal' } } }));
  await traced(receiver.env, (runtime) => runtime.run(loop(), { goal: 'Anything' }));
  expect(pathsOf(receiver.spans())).toEqual([
    'invoke_workflow notes !failed',
    'invoke_workflow notes > invoke_agent writer !revoked',
    'invoke_workflow notes > invoke_agent writer > chat writer-1 !unavailable',
    'invoke_workflow notes > reflect model_unavailable',
    'invoke_workflow notes > reflect task_end',
  ]);
  expect(JSON.stringify(receiver.spans())).not.toContain('private');
});

it('keeps one root and distinct span ids when a limit stops a task that is then carried on', async () => {
  const [receiver, loop] = [await startReceiver(), await startLoops()];
  await traced(receiver.env, async (runtime) => {
    const task = { goal: '<call lookup> <say fine>', id: 't1' };
    expect((await runtime.run(loop({ limits: { max_task_steps: 1 } }), task)).status).toBe('incomplete');
    expect((await runtime.run(loop(), task)).status).toBe('succeeded');
  });
  expect(pathsOf(receiver.spans()).filter((path) => !/^invoke_workflow.* > (chat|execute|reflect)/.test(path))).toEqual(
    [
      'invoke_workflow notes !incomplete',
      'invoke_workflow notes > invoke_agent validator',
      'invoke_workflow notes > invoke_agent writer !stopped',
      'invoke_workflow notes > invoke_agent writer > invoke_agent writer',
      'invoke_workflow notes > invoke_workflow notes',
    ],
  );
});

it('sends protobuf by default, with the headers, to the traces endpoint as it is written', async () => {
  const { url, env, requests } = await startReceiver();
  const more = {
    OTEL_EXPORTER_OTLP_PROTOCOL: '',
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${url}/in`,
    OTEL_EXPORTER_OTLP_HEADERS: 'authorization=Bearer%20abc,x-team=all',
    OTEL_EXPORTER_OTLP_TRACES_HEADERS: 'x-team=traces',
  };
  let trace_id;
  await traced({ ...env, ...more }, async (runtime) => {
    await runtime.run(echoLoop(), { id: 't1' });
    [{ trace_id }] = await messagesOf(runtime, 't1');
  });
  expect(requests[0]).toMatchObject({
    path: '/in',
    headers: { 'content-type': 'application/x-protobuf', authorization: 'Bearer abc', 'x-team': 'traces' },
  });
  expect(requests[0].body.includes(Buffer.from(trace_id, 'hex'))).toBe(true);
});

it.each([
  [{ OTEL_SDK_DISABLED: 'TRUE' }, []],
  [{ OTEL_TRACES_EXPORTER: 'none' }, []],
  [{ OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' }, [expect.stringContaining('http/protobuf or http/json, not grpc')]],
])('exports nothing with %j', async (more, warnings) => {
  const { env, requests } = await startReceiver();
  expect(await traced({ ...env, ...more })).toEqual(warnings);
  expect(requests).toEqual([]);
});

it.each([
  ['never answers', () => {}],
  ['hangs up', (response) => response.destroy()],
  ['refuses', (response) => response.writeHead(401).end()],
])('finishes the task and closes, with one warning, when the collector %s', async (_, reply) => {
  const { env } = await startReceiver(reply);
  expect(await traced({ ...env, OTEL_EXPORTER_OTLP_TIMEOUT: '200' })).toHaveLength(1);
});
