import { expect, it } from 'vitest';
import { defineLoop } from '../../../src/index.ts';
import { callTool, finalAnswer } from '../../../src/testing/index.ts';
import { onBothBuses, tempFolder } from '../../support/runtime.js';

/** Notes its goal in an ignored file, asks a person, and answers with all that the file then holds. */
function scriptedClerk({ messages }) {
  const [goal] = /Acme|Globex/.exec(JSON.stringify(messages));
  return [
    callTool('run_command', { command: `echo ${goal} >> notes.tmp` }),
    callTool('ask_human', { question: 'Go on?' }),
    callTool('run_command', { command: 'cat notes.tmp' }),
    finalAnswer(messages.at(-1).content),
  ][messages.filter(({ role }) => role === 'assistant').length];
}

onBothBuses('the scratch files of an assignment that waits, with a scripted model', (newWorld) => {
  it('are kept for it, and reach no other task that has the same files', async () => {
    const runtime = await newWorld().open();
    const loop = defineLoop({
      models: { main: scriptedClerk },
      workspace: { path: tempFolder({ '.gitignore': '*.tmp\n' }), scratch: true },
      approvals: { allow: ['run_command'] },
      roles: [{ name: 'clerk', model: 'main', tools: ['run_command', 'ask_human'] }],
    });
    await runtime.serve(loop);
    const customers = ['Acme', 'Globex'];
    for (const id of customers) await runtime.submit(loop, { id, goal: id, wait: true });

    for (const id of customers) {
      await runtime.answer(id, { text: 'Yes' });
      const { output } = await runtime.wait(id);
      expect(output.match(/Acme|Globex/g)).toEqual([id]);
    }
  });
});
