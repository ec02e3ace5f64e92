/**
 * A process for tests to watch and kill. Its argument is JSON: the runtime's `options`, and a `mode`. It prints a line
 * of JSON and stays alive, except in the mode `leave`, where it ends without closing anything.
 */
import { defineLoop, openRuntime } from '../../../../dist/index.js';

const { options, mode } = JSON.parse(process.argv[2]);
const runtime = await openRuntime(options);
const report = (facts) => console.log(JSON.stringify(facts));

if (mode === 'plain' || mode === 'distil') {
  const scribe = () => new Promise(() => report({ thinking: true }));
  const loop = defineLoop({
    name: 'team',
    models: { worker: () => ({ content: 'done' }), scribe },
    roles: [{ name: 'worker', model: 'worker' }, ...(mode === 'distil' ? [{ name: 'memory', model: 'scribe' }] : [])],
    loop: { type: 'pipeline' },
    limits: { lease: '1s' },
    ...(mode === 'distil' && { memory: { model: 'none' } }),
  });
  await runtime.run(loop, { id: 'one', goal: 'Say done' });
  if (mode === 'plain') report({ libraries: process.report.getReport().sharedObjects });
} else {
  report({ added: await runtime.memory.add([{ text: 'A note' }]) });
}
if (mode !== 'leave') setInterval(() => {}, 1000);
