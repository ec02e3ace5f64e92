import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, it, vi } from 'vitest';
import { defineLoop, replay, UsageError } from '../../../src/index.ts';
import { realClock } from '../../../src/runtime/common/clock.ts';
import { openCore } from '../../../src/runtime/core/open.ts';
import { runtimeOn } from '../../../src/runtime/open.ts';
import { callTool, finalAnswer, scriptedModel } from '../../../src/testing/index.ts';
import { pdf, png } from '../../support/media.js';
import { messagesOf, onBothBuses, payloadsOf, tempFolder, textOf } from '../../support/runtime.js';

function solo(replies = [finalAnswer('Seen')], { tools = [], ...rest } = {}) {
  const model = scriptedModel(replies, { per: 'assignment' });
  const roles = [{ name: 'reader', model: 'script', tools }];
  return {
    model,
    loop: defineLoop({ task: 'Look', models: { script: model }, roles, loop: { type: 'pipeline' }, ...rest }),
  };
}

const dataUrl = (bytes) => `data:image/png;base64,${bytes.toString('base64')}`;

onBothBuses('attachments, with a scripted model', (newWorld) => {
  it('reach a role in another process: images as images, and PDF and text as text', async () => {
    const [world, { model, loop }, image] = [newWorld(), solo(), png()];
    const folder = tempFolder({
      'shot.jpg': image,
      'terms.pdf': pdf('Refunds take 30 days', 'Signed in Oslo'),
      'notes.txt': Buffer.from('\uFEFFCafé\r\nnotes', 'utf16le'),
    });
    const attachments = [
      join(folder, 'shot.jpg'),
      pathToFileURL(join(folder, 'terms.pdf')),
      join(folder, 'notes.txt'),
      { name: 'order.json', data: '{"order": 17}' },
    ];
    const [client, worker] = [await world.open(), await world.open()];
    await client.submit(loop, { id: 't', attachments });
    await worker.serve(loop);
    expect(await client.wait('t')).toMatchObject({ status: 'succeeded' });

    const sent = JSON.stringify(model.requests[0]);
    expect(sent).toContain(dataUrl(image));
    for (const text of ['[page 1]\nRefunds take 30 days\n\n[page 2]\nSigned in Oslo', 'Café\nnotes', '{"order": 17}'])
      expect(sent).toContain(JSON.stringify(text).slice(1, -1));

    const record = JSON.stringify(await messagesOf(client, 't'));
    for (const content of ['Oslo', image.toString('base64')]) expect(record).not.toContain(content);
    const [{ attachments: stored }] = await payloadsOf(client, 't', 'assignment');
    expect(stored[0]).toMatchObject({ name: 'shot.jpg', media_type: 'image/png', width: 8, height: 6 });
    expect((await client.attachment('t', stored[0].hash)).data).toEqual(image);
  });

  it('are there in show, replay and a fork, and for no other task', async () => {
    const [runtime, { model, loop }] = [await newWorld().open(), solo()];
    await runtime.run(loop, { id: 't', attachments: [{ name: 'a.txt', data: 'The code is 4417' }] });
    const [action] = await messagesOf(runtime, 't', 'action');
    expect((await runtime.show('t', { at: action.id })).request).toEqual(model.requests[0]);
    const exported = JSON.parse(JSON.stringify(await runtime.export('t')));
    expect(Object.values(exported.documents)).toEqual(['The code is 4417']);
    expect(await replay(loop, { from: exported })).toMatchObject({ ok: true, requests: 1 });
    await runtime.fork(loop, 't', { at: 'a1' });
    expect(textOf(model.requests[1])).toContain('The code is 4417');

    await runtime.run(loop, { id: 'other' });
    await expect(runtime.attachment('other', Object.keys(exported.documents)[0])).rejects.toThrow('has no attachment');
    const again = (data) => runtime.run(loop, { id: 't', attachments: [{ name: 'a.txt', data }] });
    expect(await again('The code is 4417')).toMatchObject({ status: 'succeeded' });
    await expect(again('The code is 1')).rejects.toThrow('has different attachments');
  });

  it('reach a function role with their content, in every task of a batch', async () => {
    const runtime = await newWorld().open();
    const run = ({ attachments }) => attachments.map(({ name, data }) => `${name}: ${data}`).join();
    const loop = defineLoop({ roles: [{ name: 'reader', run }], loop: { type: 'pipeline' } });
    await runtime.serve(loop);
    const tasks = [{ goal: 'One' }, { goal: 'Two', attachments: [{ name: 'own', data: 'mine' }] }];
    const queued = await runtime.submitBatch(loop, tasks, { attachments: [{ name: 'all.pdf', data: pdf('Ours') }] });
    const outcomes = await Promise.all(queued.map(({ task_id }) => runtime.wait(task_id)));
    expect(outcomes.map(({ output }) => output)).toEqual(['all.pdf: Ours', 'own: mine']);
  });

  it('shows a model the image or the PDF that read_file opens', async () => {
    const [runtime, image] = [await newWorld().open(), png()];
    const workspace = tempFolder({ 'a.png': image, 'b.pdf': pdf('Hello'), 'wide.png': png(8001, 1) });
    const reads = ['a.png', 'b.pdf', 'wide.png'].map((path) => callTool('read_file', { path }));
    const { model, loop } = solo([...reads, finalAnswer('Seen')], { tools: ['read_file'], workspace });
    expect(await runtime.run(loop, { id: 't' })).toMatchObject({ status: 'succeeded' });
    expect(await payloadsOf(runtime, 't', 'observation')).toMatchObject([
      { status: 'success', images: [{ name: 'a.png', width: 8 }] },
      { status: 'success', data: 'Hello' },
      { status: 'error', error_message: 'wide.png: it is 8001×1 pixels, and the limit is 8000 a side.' },
    ]);
    expect(model.requests.map((request) => JSON.stringify(request).split(dataUrl(image)).length - 1)).toEqual([
      0, 1, 1, 1,
    ]);
  });

  it('deletes an attachment with the last task that has it', async () => {
    const core = await openCore(newWorld().options());
    const [runtime, { loop }] = [runtimeOn(core), solo()];
    try {
      const files = ['shared', 'own'].map((name) => ({ name, data: `${name} text` }));
      await runtime.run(loop, { id: 'ended', attachments: files });
      await runtime.run(loop, { id: 'paused', attachments: files.slice(0, 1), breaks: ['step'] });
      const [{ attachments }] = await payloadsOf(runtime, 'ended', 'start');
      vi.spyOn(realClock, 'now').mockReturnValue(Date.now() + 48 * 3_600_000);
      expect(await runtime.prune({ olderThan: '1h' })).toEqual(['ended']);
      const left = await Promise.all(attachments.map(({ hash }) => core.bus.getBlob(hash)));
      expect(left.map((bytes) => bytes && String(Buffer.from(bytes)))).toEqual(['shared text', undefined]);
    } finally {
      vi.restoreAllMocks();
      await runtime.close();
    }
  });

  it('refuses what no model could read, by name, and starts no task', async () => {
    const [runtime, { loop }] = [await newWorld().open(), solo()];
    const folder = tempFolder({
      'empty.txt': '',
      'app.zip': Buffer.from('PK\x03\x04\0\0'),
      'scan.pdf': pdf(''),
      'cut.pdf': pdf('Hello').subarray(0, 60),
      'latin.txt': Buffer.from('caf\xe9', 'latin1'),
      'big.png': png(),
      'big.txt': 'x'.repeat(4 * 2 ** 20 + 1),
      'huge.bin': '',
    });
    truncateSync(join(folder, 'big.png'), 6 * 2 ** 20);
    truncateSync(join(folder, 'huge.bin'), 2 ** 32);
    const refusals = {
      'empty.txt': 'it is empty',
      'app.zip': 'only text, PDF, and PNG, JPEG, GIF or WebP images can be attached',
      'scan.pdf': 'this PDF has no text',
      'cut.pdf': 'this PDF cannot be read',
      'latin.txt': 'this is not UTF-8 text',
      'big.png': 'The limit for an image is 5 MB, and it has 6.0 MB',
      'big.txt': 'The limit for a text file is 4 MB',
      'huge.bin': 'The limit for any file is 32 MB',
      'gone.png': 'there is no such file',
      '': 'it is a folder',
    };
    for (const [name, problem] of Object.entries(refusals)) {
      const error = await runtime.run(loop, { attachments: [join(folder, name)] }).catch((thrown) => thrown);
      expect(error).toBeInstanceOf(UsageError);
      expect(error.message).toContain(problem);
      expect(error.message).toContain(join(folder, name));
    }
    await expect(runtime.run(loop, { attachments: 'a.png' })).rejects.toThrow('must be a list');
    await expect(runtime.run(loop, { attachments: Array(21).fill('a') })).rejects.toThrow('at most 20');
    expect(await runtime.list()).toEqual([]);
  });
});
