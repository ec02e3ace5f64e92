import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import Ajv from 'ajv';
import { describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { withFunction } from '../runtime/client/service.js';
import { onBothBuses } from '../support/runtime.js';
import { heldRole, refundDesk, startService } from './harness.js';

async function connect({ url }, mode, token) {
  const client = new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode } });
  const requestInit = { headers: token && { authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL('mcp', url), { requestInit }));
  onTestFinished(() => client.close());
  return client;
}

onBothBuses('MCP over HTTP, with the official client and a scripted model', (newWorld, bus) => {
  describe.each(['legacy', 'auto'])('negotiating in mode %s', (mode) => {
    it("reports a long task's progress, and then gives its answer", async () => {
      const { started, run } = heldRole();
      const service = await startService(newWorld(), withFunction(run), { token: 'sesame' });
      await expect(connect(service, mode, 'wrong')).rejects.toThrow();
      const client = await connect(service, mode, 'sesame');
      const heard = [];
      const call = client.callTool({ name: 'desk', arguments: { goal: 'Go' } }, { onprogress: (p) => heard.push(p) });
      await expect.poll(() => started.length && heard.at(-1)?.message).toMatch(/^supervisor: /);
      started[0].finish('All done');
      expect(await call).toMatchObject({
        isError: false,
        content: [{ type: 'text', text: 'All done' }],
        structuredContent: { status: 'succeeded', output: 'All done' },
      });
      expect(heard.map(({ progress }) => progress)).toEqual(heard.map((_, index) => index + 1));
    });

    it('returns the id and the question of a task that waits, whose outcome can be read later', async () => {
      const { loop, paid } = refundDesk();
      const service = await startService(newWorld(), loop);
      const client = await connect(service, mode);
      const { content, structuredContent, isError } = await client.callTool({ name: 'desk', arguments: {} });
      const { task_id, questions } = structuredContent;
      expect([isError, paid]).toEqual([false, []]);
      for (const part of [task_id, questions[0].text]) expect(content[0].text).toContain(part);

      await service.post(`/tasks/${task_id}/answer`, { approve: true });
      await service.runtime.wait(task_id);
      const { contents } = await client.readResource({ uri: /loopwright:\S+/.exec(content[0].text)[0] });
      expect(JSON.parse(contents[0].text)).toMatchObject({ task_id, status: 'succeeded' });
    });

    it('leaves a task running when its server stops, and tells the caller its id', async () => {
      const { started, run } = heldRole();
      const service = await startService(newWorld(), withFunction(run));
      const call = (await connect(service, mode)).callTool({ name: 'desk', arguments: { goal: 'Go' } });
      await expect.poll(() => started).toHaveLength(1);
      await service.stop({ drain: '0s' });
      const { structuredContent, isError } = await call;
      expect([isError, (await service.runtime.show(structuredContent.task_id)).status]).toEqual([false, 'running']);
    });
  });

  if (bus !== 'local') return;

  it('cancels the task of a call that is cancelled', async () => {
    const { started, run } = heldRole();
    const service = await startService(newWorld(), withFunction(run));
    const [client, stop] = [await connect(service, 'auto'), new AbortController()];
    const call = client.callTool({ name: 'desk', arguments: { goal: 'Go' } }, { signal: stop.signal });
    await expect.poll(() => started).toHaveLength(1);
    stop.abort();
    await expect(call).rejects.toThrow();
    await expect.poll(() => service.runtime.list()).toMatchObject([{ status: 'cancelled' }]);
  });

  it("describes the loop's input, and gives bad input and a failure as errors of the tool", async () => {
    const Part = z.object({
      name: z.string(),
      get parts() {
        return z.array(Part).optional();
      },
    });
    const broken = () => Promise.reject(new Error('Out of stock'));
    const service = await startService(newWorld(), withFunction(broken, { input: Part, limits: { max_retries: 0 } }));
    const client = await connect(service, 'auto');
    const { tools } = await client.listTools();
    expect(tools).toMatchObject([{ name: 'desk', inputSchema: { required: ['goal', 'input'] } }]);
    const fits = new Ajv({ strict: false }).compile(tools[0].inputSchema);
    const [good, bad] = ['wheel', 7].map((name) => ({ goal: 'Go', input: { name: 'bike', parts: [{ name }] } }));
    expect([fits(good), fits(bad)]).toEqual([true, false]);

    for (const [given, words] of [
      [bad, /does not fit/],
      [{ input: good.input }, /no goal/],
      [{ ...good, mocks: {} }, /mocks/],
      [good, /has failed.*Out of stock/s],
    ]) {
      const result = await client.callTool({ name: 'desk', arguments: given });
      expect(result).toMatchObject({ isError: true, content: [{ text: expect.stringMatching(words) }] });
    }
    expect(await service.runtime.list()).toHaveLength(1);
  });
});
