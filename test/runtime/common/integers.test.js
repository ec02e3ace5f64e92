import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text as readAll } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { Json } from '../../../src/cli/action.ts';
import { parseExternalJson, parseJson } from '../../../src/protocol/json.ts';
import { IntegerQuoter } from '../../../src/runtime/common/integer-streams.ts';
import { parseBatch } from '../../../src/runtime/config/json-lines.ts';
import { parseYaml } from '../../../src/runtime/config/yaml.ts';
import { readMocks } from '../../../src/runtime/index.ts';
import { callTool, scriptedModel } from '../../../src/testing/index.ts';
import { always, endpoint, resultsIn, solo, T1, tool } from '../../actors/supervisor/recovery/harness.js';
import { hinted, loopOf, onOneServer, replyTo } from '../../protocol/stranger.js';
import { messagesOf, onBothBuses, payloadsOf, tempFolder, textOf } from '../../support/runtime.js';
import * as idsServer from './ids-server.js';

const ID = '1834567890123456789';
const ROUNDED = Number(ID);
const REFUSAL = /1834567890123456800.*Quote it/;
const FLOATS = [1e21, 0.1, 6.02e23, 5e18, Number.MAX_SAFE_INTEGER];

const withId = (type) => ({ type: 'object', properties: { id: { type } }, required: ['id'] });
const rawCall = (name, args) => ({ tool_calls: [{ id: 'c1', function: { name, arguments: args } }] });

describe('a large integer in text', () => {
  it('becomes a string of its digits, and no other value changes', () => {
    const text = `[${ID}, -${ID}, ${ID}.0, 9007199254740993, "a \\" ${ID}", 0.${ID}, 1e21, 6.02e23, 5000000000000000000]`;
    const strings = [ID, `-${ID}`, ID, '9007199254740993', `a " ${ID}`];
    expect(parseExternalJson(text)).toEqual([...strings, Number(`0.${ID}`), 1e21, 6.02e23, 5e18]);
    expect(parseExternalJson(`{${ID}: 1}`)).toBeUndefined();
  });

  it('is never found in what was stored', () => {
    const property = fc.property(fc.jsonValue(), fc.double({ min: 1e15, max: 1e22, noNaN: true }), (...values) => {
      const stored = JSON.stringify(values);
      expect(parseJson(stored)).toEqual(JSON.parse(stored));
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  it('is whole wherever a stream is split', () => {
    const bytes = Buffer.from(`id: ${ID}\r\ndata: {"é":${ID}}\n\n[${ID}]`);
    for (let at = 0; at < bytes.length; at++) {
      const quoter = new IntegerQuoter();
      const pieces = [quoter.write(bytes.subarray(0, at)), quoter.write(bytes.subarray(at)), quoter.end()];
      expect(String(Buffer.concat(pieces))).toBe(`id: ${ID}\r\ndata: {"é":"${ID}"}\n\n["${ID}"]`);
    }
  });

  it('is whole in a flag, a file of mocks, a batch and YAML', () => {
    expect(Json.parse(`{"id": ${ID}}`)).toEqual({ id: ID });
    expect(readMocks(join(tempFolder({ m: `{"get": ${ID}}` }), 'm'))).toEqual({ get: ID });
    const batch = Buffer.from(`{"id": ${ID}, "goal": "g", "input": [${ID}]}`);
    expect(parseBatch(batch, 'batch')).toEqual([{ id: ID, goal: 'g', input: [ID] }]);
    const yaml = `id: ${ID}\n${ID}: [0x${BigInt(ID).toString(16)}, 1e21]\nmaximum: ${ID}`;
    expect(parseYaml(yaml, 'f').value).toEqual({ id: ID, [ID]: [ID, 1e21], maximum: ROUNDED });
  });
});

onBothBuses('a large integer', (newWorld) => {
  it('goes from a BigInt in the input to the prompt, a command role, LOOP_INPUT and the outcome', async () => {
    const model = scriptedModel(['done']);
    const loop = solo(model, {
      workspace: tempFolder({ 'a.txt': '' }),
      roles: [
        { name: 'command', command: ['echo', `{"id": ${ID}}`], output: withId('string') },
        { name: 'validator', checks: [`echo "$LOOP_INPUT" | grep ${ID}`] },
      ],
      loop: { type: 'review', stages: ['worker', 'command'] },
    });
    const outcome = await (await newWorld().open()).run(loop, { input: { id: BigInt(ID), floats: FLOATS } });
    expect(outcome).toMatchObject({ status: 'succeeded', output: { id: ID } });
    expect(textOf(model.requests[0]).replace(/\s/g, '')).toContain(JSON.stringify({ id: ID, floats: FLOATS }));
  });

  it('is refused once a program has rounded it: in an input, a mock, a fork, a case or an answer', async () => {
    const runtime = await newWorld().open();
    const loop = solo([callTool('get'), 'done'], { tools: [tool('get', () => [ROUNDED, BigInt(ID)])] });
    await expect(runtime.submit(loop, { input: { id: ROUNDED } })).rejects.toThrow(REFUSAL);
    await expect(runtime.run(loop, { mocks: { get: ROUNDED } })).rejects.toThrow(REFUSAL);
    await expect(runtime.eval(loop, [{ expect: { equals: ROUNDED } }])).rejects.toThrow(REFUSAL);
    await runtime.run(loop, T1);
    expect(await payloadsOf(runtime, 't1', 'observation')).toMatchObject([
      { status: 'partial', data: [ROUNDED, ID], error_message: expect.stringMatching(REFUSAL) },
    ]);
    const [{ id: at }] = await messagesOf(runtime, 't1', 'observation');
    await expect(runtime.fork(loop, 't1', { at, result: ROUNDED })).rejects.toThrow(REFUSAL);
    const giving = (id) => loopOf({ roles: [{ name: 'worker', run: () => ({ id }) }], limits: { max_retries: 0 } });
    expect((await runtime.run(giving(BigInt(ID)), { goal: 'g' })).output).toEqual({ id: ID });
    expect((await runtime.run(giving(ROUNDED), { goal: 'g' })).reason).toMatch(REFUSAL);
  });

  it("is whole in a model's arguments and answer, however they are spelt", async () => {
    const asObject = `{"index": 0, "id": "c1", "function": {"name": "get", "arguments": {"id": ${ID}}}}`;
    const choice = (key) => `{"choices": [{"${key}": {"tool_calls": [${asObject}]}, "finish_reason": "tool_calls"}]}`;
    const ways = [
      [{}, rawCall('get', `{"id": ${ID}}`), rawCall('final_answer', `{"answer": {"id": ${ID}}}`)],
      [{}, { body: choice('message') }, `Here: {id: ${ID},}`],
      [{ stream: true }, rawCall('get', JSON.stringify(`{"id": ${ID}}`)), `{"id": ${ID}}`],
      [{ stream: true }, { chunks: [`data: ${choice('delta')}\n\n`] }, `{"id": ${ID}}`],
      [
        { mode: 'json' },
        `{action: 'call_tool', tool_name: 'get', tool_parameters: {id: ${ID}}}`,
        `{"action": "final_answer", "answer": "{\\"id\\": ${ID}}"}`,
      ],
    ];
    const runtime = await newWorld().open();
    for (const [keys, ...replies] of ways) {
      const get = tool('get', () => 'ok', { parameters: withId('string') });
      const { config } = await endpoint(() => replies.shift(), keys);
      const { output } = await runtime.run(solo(config, { tools: [get], role: { output: withId('string') } }));
      expect([get.calls, output]).toEqual([[{ id: ID }], { id: ID }]);
    }
  });

  it('is refused by name where a schema wants a number, and the model goes on', async () => {
    const tools = [withId('integer'), z.object({ id: z.coerce.number() })].map((parameters, index) =>
      tool(`get${index}`, () => 'ok', { parameters }),
    );
    const calls = tools.map(({ name }) => rawCall(name, `{"id": ${ID}}`));
    const model = scriptedModel([...calls, `{"id": ${ID}}`, '{"id": 7}']);
    const outcome = await (await newWorld().open()).run(solo(model, { tools, role: { output: withId('integer') } }));
    expect(outcome.output).toEqual({ id: 7 });
    expect(tools.flatMap(({ calls }) => calls)).toEqual([]);
    const last = model.requests.at(-1);
    const advice = expect.stringMatching(`${ID} is too large.*Quote it`);
    expect([...resultsIn(last), last.messages.at(-1).content]).toEqual([advice, advice, advice]);
  });

  it('is whole to and from MCP servers, whose schemas keep their bounds', async () => {
    const server = createServer(async (request, response) => {
      const reply = request.method === 'POST' ? idsServer.replyTo(await readAll(request)) : undefined;
      if (!reply) return response.writeHead(request.method === 'POST' ? 202 : 405).end();
      const isStream = request.url === '/sse';
      response.writeHead(200, { 'content-type': isStream ? 'text/event-stream' : 'application/json' });
      return response.end(isStream ? `data: ${reply}\n\n` : reply);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    const url = `http://127.0.0.1:${server.address().port}`;
    const command = [process.execPath, fileURLToPath(new URL('ids-server.js', import.meta.url))];
    const mcp = { a: { command }, b: { url }, c: { url: `${url}/sse` } };
    const model = always(({ tools }, count) =>
      count > 3 ? 'done' : rawCall(tools[count - 1].function.name, `{"id": ${ID}}`),
    );
    const runtime = await newWorld().open();
    await runtime.run(solo(model, { mcp, role: { tools: ['a.get', 'b.get', 'c.get'] } }), T1);
    const results = (await payloadsOf(runtime, 't1', 'observation')).map(({ data }) => data);
    expect(results).toEqual(Array(3).fill({ id: ID, é: { id: ID } }));
    const [{ setup }] = await payloadsOf(runtime, 't1', 'action');
    expect(setup.tools[0].parameters.properties.limit.maximum).toBe(2 ** 63);
  });

  it('is compared digit by digit in an eval', async () => {
    const cases = [ID, '1834567890123456788'].map((id) => `- {id: c${id}, expect: {subset: {id: ${id}}}}`);
    const file = join(tempFolder({ 'cases.yaml': cases.join('\n') }), 'cases.yaml');
    const report = await (await newWorld().open()).eval(solo(always(`{"id": ${ID}}`)), file);
    expect(report.cases.map(({ pass }) => pass)).toEqual([true, false]);
  });

  it('is not passed off as exact by calculate', async () => {
    const runtime = await newWorld().open();
    const script = [callTool('calculate', { expression: `${ID} + 1` }), 'done'];
    await runtime.run(solo(script, { role: { tools: ['calculate'] } }), T1);
    const results = await payloadsOf(runtime, 't1', 'observation');
    expect(results).toMatchObject([{ status: 'partial', data: '1.83456789012346e+18' }]);
  });
});

describe('another program on NATS', () => {
  const newWire = onOneServer();

  it('gets its large integers back whole, and its secrets not at all', async () => {
    const key = 'sk-live-4f9a1c77e02b';
    const wire = await newWire();
    await wire.runtime.serve(Object.assign(loopOf(), { secrets: [key] }));
    await wire.send('submit.demo', `{"id": "t1", "goal": "Do it", "input": [${ID}, "${key}"]}`);
    const { assignment } = await wire.pull();
    expect(assignment.payload.input).toEqual([ID, '[redacted]']);
    const result = replyTo(assignment, 'result', { output: ['ID', key], debug: key });
    await wire.report(JSON.stringify(result).replace('"ID"', ID));
    expect((await hinted(wire)).output).toEqual([ID, '[redacted]']);
    expect(JSON.stringify(await wire.journal('t1'))).not.toContain(key);
  });
});
