/** As a web server might, this imports, opens and serves within requests, and prints the contexts that its functions saw. */
import { AsyncLocalStorage } from 'node:async_hooks';

const request = new AsyncLocalStorage();
const { defineLoop, defineTool, openRuntime } = await request.run('import', () => import('../../../dist/index.js'));
const { callTool, finalAnswer } = await import('../../../dist/testing/index.js');

const seen = { tool: [], role: [], model: [] };
const note = (where) => seen[where].push(request.getStore() ?? null);

function run(_, { taskId }) {
  note('tool');
  return request.run(`tool of ${taskId}`, () => new Promise((resolve) => setTimeout(resolve, 1, 'ok')));
}
function call({ messages }) {
  note('model');
  return messages.some(({ role }) => role === 'tool') ? finalAnswer('done') : callTool('look');
}
function last(_, { taskId }) {
  note('role');
  request.enterWith(`role of ${taskId}`);
  return 'done';
}
const loop = defineLoop({
  models: { medium: call },
  tools: [defineTool({ name: 'look', description: 'Looks.', effect: 'read', run })],
  roles: [
    { name: 'first', model: 'medium', tools: ['look'] },
    { name: 'last', run: last },
  ],
  loop: { type: 'pipeline' },
});

const runtime = await request.run('open', () => openRuntime(JSON.parse(process.argv[2])));
const twenty = (start) =>
  Promise.all(Array.from({ length: 20 }, (_, index) => request.run(`request ${index}`, start, { goal: 'Look' })));
const ran = await twenty((task) => runtime.run(loop, task));
await request.run('serve', () => runtime.serve(loop, { concurrency: 3 }));
const served = await twenty((task) => runtime.submit(loop, { ...task, wait: true }));
await runtime.close();
console.log(JSON.stringify({ statuses: [...ran, ...served].map(({ status }) => status), ...seen }));
