import stringWidth from 'string-width';
import { expect, it } from 'vitest';
import { callTool, finalAnswer } from '../../src/testing/index.ts';
import { makeProject } from '../support/cli.js';
import { runIn } from '../support/library.js';
import { stepOf, textOf, WRITER, withTools } from './loops.js';

const using = (reply, prompt_tokens, completion_tokens) => ({ ...reply, usage: { prompt_tokens, completion_tokens } });

async function runAndReport(options) {
  const project = await makeProject(options);
  const outcome = await runIn(project, { id: 't' });
  return { project, outcome, report: await project.json(['show', 't', '--cost']) };
}

it('adds up calls, tokens, money and cache hits by role and by model, in a table that aligns Chinese', async () => {
  const loop = {
    ...WRITER,
    models: { medium: { price: { input: 2, output: 10 } } },
    roles: [
      { name: '分析员', model: 'medium', tools: ['read_file'] },
      { name: 'editor', model: 'small' },
    ],
  };
  const model = (request) => {
    if (!request.tools.some((tool) => tool.function.name === 'read_file')) return { content: 'Edited', usage: null };
    return using(stepOf(request) < 2 ? callTool('read_file', { path: 'a.txt' }) : finalAnswer('Read'), 1000, 50);
  };
  const { project, outcome, report } = await runAndReport({ loop, model, files: { 'a.txt': 'A' } });
  const spent = { model_calls: 3, input_tokens: 3000, output_tokens: 150, cost: expect.closeTo(0.0075, 9) };
  expect(report).toMatchObject({
    total: outcome.usage,
    roles: { 分析员: { ...spent, tool_calls: 2, cache_hits: 1 }, editor: { estimated: true, cost: null } },
    models: { medium: { ...spent, model: 'scripted' }, small: { model_calls: 1 } },
    flags: [],
  });

  const rows = (await project.run(['show', 't'])).stdout.match(/^(role|分析员|editor|total) .*/gm);
  expect(rows[1]).toMatch(/ 3 +2 +1 +3,000 +150 +0\.0075 /);
  expect(rows[2]).toMatch(/ ~\d+ +~\d+ +- /);
  expect(new Set(rows.map((row) => stringWidth(row))).size).toBe(1);
});

it('flags a context that swells', async () => {
  const model = (request) => {
    const step = stepOf(request);
    return using(
      step < 2 ? callTool('calculate', { expression: `${step}` }) : finalAnswer('Done'),
      1000 + 5000 * step,
      20,
    );
  };
  const { report } = await runAndReport({ loop: withTools(['calculate']), model });
  expect(report.flags).toEqual([
    { kind: 'swelling_context', text: expect.stringContaining('from 1000 to 11000 tokens') },
  ]);
});

it('flags a round that changed nothing and a large model on trivial work, but not rounds that get somewhere', async () => {
  const roles = [
    { name: 'writer', model: 'large', prompt: 'You write.' },
    { name: 'validator', model: 'small', checklist: ['It is good'] },
  ];
  const drafts = ['An opening about rivers', 'A second try, on mountains'];
  const problems = ['It lacks a title', 'The ending is weak'];
  const next = (list) => (list.length > 1 ? list.shift() : list[0]);
  const model = (request) =>
    finalAnswer(
      textOf(request).includes('You write.') ? next(drafts) : { pass: false, findings: [{ problem: next(problems) }] },
    );
  const { report } = await runAndReport({ loop: { ...WRITER, roles, loop: { type: 'review', max_rounds: 3 } }, model });
  expect(report.flags).toEqual([
    { kind: 'idle_rounds', text: expect.stringMatching(/^Round 3 was idle/) },
    { kind: 'large_model', text: expect.stringContaining('trivial work for writer') },
  ]);
});
