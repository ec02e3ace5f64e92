import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { callTool } from '../../src/testing/index.ts';
import { MAIN, makeProject } from '../support/cli.js';
import { libraryIn, runIn } from '../support/library.js';
import { startNats } from '../support/nats.js';

const TOOLS = `export default { tools: [{
  name: 'refund',
  description: 'Pays back',
  parameters: { type: 'object', properties: { cents: { type: 'integer' } } },
  run: ({ cents }, { taskContext }) => \`Paid \${cents} to \${taskContext.account}\`,
}] };`;
const LOOP = {
  modules: ['tools.js'],
  roles: [{ name: 'clerk', model: 'small', tools: ['refund'] }],
  loop: { type: 'pipeline' },
};

/** A scripted model, which asks for a refund and then repeats the result. */
const model = ({ messages }) =>
  messages.find(({ role }) => role === 'tool')?.content ?? callTool('refund', { cents: 900 });

const filesHolding = (folders) =>
  folders
    .flatMap((folder) => readdirSync(folder, { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((file) => /zanzibar/i.test(readFileSync(file, 'latin1')));

describe.each(['the local bus', 'NATS'])('on %s', (bus) => {
  it("serves a customer's task without logging its text, then erases it down to the bytes", async () => {
    const server = bus === 'NATS' ? await startNats() : undefined;
    onTestFinished(() => server?.stop());
    const project = await makeProject({
      loop: LOOP,
      files: { 'tools.js': TOOLS, 'note.txt': 'Zanzibar note' },
      model,
      env: server && { NATS_URL: server.url },
    });
    const service = await project.serve();
    await project.json([
      'submit',
      'loop.yaml',
      'Refund the Zanzibar order',
      '--id',
      't',
      '--label',
      'customer=a=zanzibar',
      '--context',
      '{"account":"zanzibar-1"}',
      '--priority',
      'high',
      '--max-tokens',
      '9000',
      '--attach',
      'note.txt',
      '--wait',
    ]);
    expect((await project.run(['answer', 't', '--approve', '--args', '{"cents":"all"}'], { main: MAIN })).code).toBe(2);
    await project.run(['answer', 't', '--approve', '--args', '{"cents":50}'], { main: MAIN });
    await service.printed(/outcome succeeded/);
    expect(await project.json(['list', '--label', 'customer=a=zanzibar', '--search', 'the zanzibar'])).toMatchObject([
      { task_id: 't', priority: 'high', output: expect.stringContaining('Paid 50 to zanzibar-1') },
    ]);
    const library = await libraryIn(project);
    await library.submit({ goal: 'Refund another order', id: 'kept', wait: true }).finally(library.close);

    const folders = [join(project.folder, '.loopwright'), ...(server ? [server.folder] : [])];
    expect(filesHolding(folders)).not.toEqual([]);
    expect(await project.json(['erase', '--label', 'customer=a=zanzibar'])).toEqual({ erased: ['t'], copies: [] });
    if (!server) expect((await project.run(['compact'])).stderr).toContain(`in use, by process ${service.pid}`);
    expect((await service.stop()).stderr).not.toMatch(/zanzibar/i);
    expect(await project.run(['compact'])).toMatchObject({ code: 0, stderr: '' });
    expect(filesHolding(folders)).toEqual([]);

    await project.run(['answer', 'kept', '--reject']);
    expect(await runIn(project, { id: 'kept' })).toMatchObject({ status: 'succeeded' });
  });
});
