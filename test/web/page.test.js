import { expect, it } from 'vitest';
import { defineLoop } from '../../src/index.ts';
import { hints } from '../../src/protocol/subjects.ts';
import { callTool, callTools, finalAnswer, scriptedModel } from '../../src/testing/index.ts';
import { png } from '../support/media.js';
import { onBothBuses, payloadsOf, tempFolder } from '../support/runtime.js';
import { STATUS, visit, withBrowser } from './browser.js';
import { echo, mailer, solo, startPage, tool } from './harness.js';

withBrowser();

const priced = (reply) => ({ ...reply, usage: { prompt_tokens: 1000, completion_tokens: 100 } });

/** A round that is rejected after a failed model call, then one that passes. */
function review() {
  const write = (content) =>
    priced({ ...callTool('write_file', { path: 'a.txt', content }), content: `I will write ${content}` });
  const down = () => {
    throw Object.assign(new Error('overloaded'), { status: 503 });
  };
  const done = priced(finalAnswer('Written'));
  const verdicts = [{ pass: false, findings: [{ problem: 'too plain' }] }, { pass: true }];
  return defineLoop({
    name: 'review',
    task: 'Write a line',
    workspace: tempFolder({ 'a.txt': 'old\n' }),
    models: {
      writer: scriptedModel([down, write('plain\n'), done, write('fancy\n'), done]),
      checker: scriptedModel(verdicts.map((verdict) => priced(finalAnswer(verdict)))),
    },
    roles: [
      { name: 'writer', model: 'writer', prompt: 'Write with care', tools: ['write_file'] },
      { name: 'validator', model: 'checker' },
    ],
    loop: { type: 'review' },
  });
}

onBothBuses('the page in Chromium, with scripted models', (newWorld, bus) => {
  it('shows a new task and its question live, and runs it once that is approved', async () => {
    const world = newWorld();
    const { loop, sent } = mailer();
    const { page, text, texts, press } = await visit(await startPage(world.options(), { loop }));
    await text('.empty').toMatch('No tasks yet');

    const runtime = await world.open();
    await runtime.run(loop, { id: 'для/Bob.1', goal: 'Write to Bob' });
    await texts('.tasks .status').toEqual(['waiting']);
    await page.getByRole('link', { name: '1 open question' }).click();
    await text('.question').toMatch(/May clerk call send\?.*bob/s);
    await page.getByRole('link', { name: 'Write to Bob' }).click();
    await texts(STATUS).toEqual(['waiting']);
    await press('Approve');

    await texts(STATUS).toEqual(['succeeded']);
    await text('.message').toMatch(/approve\s*by ada.*succeeded/s);
    expect(sent).toEqual([{ to: 'bob' }]);
  });

  it('approves a call with edited arguments', async () => {
    const world = newWorld();
    const { loop, sent } = mailer();
    await (await world.open()).run(loop, { id: 't1' });
    const { page, text, texts, press } = await visit(await startPage(world.options(), { loop }), 'tasks/t1');

    await press('Edit arguments');
    await page.getByLabel('Arguments').fill('{"to": ');
    await text('.question .problem').toMatch('one JSON object');
    expect(await page.getByRole('button', { name: 'Approve' }).isDisabled()).toBe(true);
    await page.getByLabel('Arguments').fill('{"to": "eve"}');
    await press('Approve');

    await texts(STATUS).toEqual(['succeeded']);
    expect(sent).toEqual([{ to: 'eve' }]);
  });

  it('edits a result and runs the fork, leaving the original as it was', async () => {
    const world = newWorld();
    let lookups = 0;
    const price = tool('price', 'read', () => ({ cents: 100 * ++lookups }));
    const loop = solo([callTool('price'), echo], { tools: [price] });
    const runtime = await world.open();
    const original = await runtime.run(loop, { id: 't1' });
    const { page, text, texts, press } = await visit(await startPage(world.options(), { loop }), 'tasks/t1');

    await page.locator('.message.observation').click();
    await press('Edit this result and fork');
    await page.getByLabel('The result of price').fill('{"cents": ');
    await text('dialog .problem').toMatch('not valid JSON');
    await page.getByLabel('The result of price').fill('{"cents": 42}');
    await press('Fork and run');

    await text('.title').toMatch('forked from t1');
    await texts(STATUS).toEqual(['succeeded']);
    await text('[aria-label=Outcome]').toMatch(/Saw .*"cents":42/s);
    expect(lookups).toBe(1);
    expect(await runtime.show('t1')).toEqual(original);
  });

  if (bus === 'nats') return;

  it('leads by keyboard from trouble to trouble, and shows a step, the statechart, the diff and the cost', async () => {
    const world = newWorld();
    await (await world.open()).run(review(), { id: 't1' });
    const { page, text, texts, press } = await visit(await startPage(world.options()), 'tasks/t1');
    await texts('.overview li').toEqual(['user', 'supervisor', 'writer', 'validator']);
    await expect.poll(() => page.locator('.gutter .arrow').count()).toBeGreaterThan(4);

    for (const tone of ['failure', 'failure', 'reflection', 'retry']) {
      const before = page.url();
      await page.keyboard.press('n');
      await expect.poll(() => page.url()).not.toBe(before);
      await expect.poll(() => page.locator('[aria-selected=true]').getAttribute('class')).toMatch(`tone-${tone}`);
    }
    await page.reload();
    await text('.inspector blockquote').toMatch('I will write plain');
    await texts('.inspector .line code').toEqual(['old', 'plain']);
    await texts('.state.current text').toEqual(['writer']);
    await press('Request');
    await expect.poll(() => page.url()).toMatch('tab=request');
    await page.reload();
    await text('.inspector .panel').toMatch('Write with care');
    await press('Reply');
    await text('.inspector .panel').toMatch(/Tokens: 1,000 in.*"name": "write_file"/s);
    await press('State');
    await text('.inspector .panel').toMatch(/statechart\s*writer/);

    await page.keyboard.press('Escape');
    await page.keyboard.press('2');
    await texts('.path b').toEqual(['writer', 'validator', 'writer', 'validator', 'done']);
    await texts('.state.current text').toEqual(['done']);
    await page.keyboard.press('3');
    await texts('.line code').toEqual(['old', 'fancy']);
    await page.keyboard.press('4');
    await texts('.bars b').toEqual(['4.4K', '2.2K']);
    await texts('.columns b').toEqual(['3.3K', '3.3K']);

    // A held key makes more moves than a browser lets a page write to its address bar.
    await page.evaluate(() => {
      for (const key of `${'34'.repeat(150)}2`)
        document.body.dispatchEvent(new KeyboardEvent('keydown', { key, bubbles: true }));
    });
    await texts('.path b').toHaveLength(5);
    await expect.poll(() => page.url()).toMatch('view=statechart');
  });

  it('filters the list, and rejects and answers from the inbox', async () => {
    const world = newWorld();
    const runtime = await world.open();
    const { loop, sent } = mailer();
    const asking = solo([callTool('ask_human', { question: 'Which colour?' }), echo], {
      name: 'asking',
      builtIn: ['ask_human'],
    });
    await Promise.all([runtime.serve(loop), runtime.serve(asking)]);
    await runtime.submit(loop, { id: 'mail', goal: 'Mail', wait: true });
    await runtime.submit(asking, { id: 'ask', goal: 'Paint', wait: true });
    await runtime.run(solo(['Hello'], { name: 'greeting' }), { goal: 'Greet' });
    const { page, text, texts, press } = await visit(await startPage(world.options()));

    await texts('.goal > a').toEqual(['Greet', 'Paint', 'Mail']);
    await press('waiting');
    await texts('.goal > a').toEqual(['Paint', 'Mail']);
    await page.getByLabel('Loop', { exact: true }).selectOption('solo');
    await texts('.goal > a').toEqual(['Mail']);

    await page.getByRole('link', { name: /^Inbox/ }).click();
    await press('Reject');
    await page.getByLabel('Your answer').fill('Teal');
    await press('Answer');
    await text('.empty').toMatch('Nothing waits');
    expect((await runtime.wait('ask')).output).toMatch('Teal');
    expect(await payloadsOf(runtime, 'mail', 'decision')).toMatchObject([{ decision: 'reject', by: 'ada' }]);
    expect(sent).toEqual([]);
  });

  it('runs a task that nobody serves, and shows what its model is writing meanwhile', async () => {
    const world = newWorld();
    let finish;
    const reply = new Promise((resolve) => {
      finish = resolve;
    });
    const loop = solo([() => reply]);
    await (await world.open()).submit(loop, { id: 't1' });
    const server = await startPage(world.options(), { loop });
    const { text, texts, press } = await visit(server, 'tasks/t1');

    await text('.notice').toMatch('nobody serves');
    await press('Run it here');
    await texts('.message.assignment').toHaveLength(1);
    const streamed = { task_id: 't1', assignment_id: 'a1', role: 'clerk', step: 1, text: 'Once upon' };
    server.bus.hint(hints.tokens('t1'), JSON.stringify(streamed));
    await text('.writing').toMatch('Once upon');
    finish('Once upon a time');
    await texts(STATUS).toEqual(['succeeded']);
    await texts('.writing').toEqual([]);
  });

  it('steps a task, carries on after its server restarts, and cancels', async () => {
    const world = newWorld();
    const loop = solo(
      [1, 2, 3].map((n) => callTool('calculate', { expression: `${n}+1` })),
      { builtIn: ['calculate'] },
    );
    await (await world.open()).run(loop, { id: 't1', breaks: ['step'] });
    const server = await startPage(world.options(), { loop });
    const { text, texts, press } = await visit(server, 'tasks/t1');

    await text('.question').toMatch('before step 1');
    await press('Step');
    await text('.questions').toMatch('before step 2');
    await server.close();
    await texts('.link').toEqual(['Reconnecting']);
    await startPage(world.options(), { loop, port: Number(new URL(server.url).port) });
    await texts('.link').toEqual(['Live']);
    await press('Step');
    await text('.questions').toMatch('before step 3');
    await texts('.message.observation').toHaveLength(2);

    await press('Cancel task');
    await press('Yes, cancel');
    await texts(STATUS).toEqual(['cancelled']);
  });

  it("shows a model's and a tool's markup as text, and the fork command when it has no loop file", async () => {
    const world = newWorld();
    const markup = `<img src=x onerror="alert('x')">`;
    const loop = solo([{ ...callTool('look'), content: markup }, markup], {
      tools: [tool('look', 'read', () => `${markup}\u202e`)],
    });
    await (await world.open()).run(loop, { id: 't1', goal: markup });
    const { page, text, texts, press } = await visit(
      await startPage(world.options(), { token: 'sesame' }),
      'tasks/t1?token=sesame',
    );

    await texts('h1').toEqual([markup]);
    expect(page.url()).not.toContain('sesame');
    await page.locator('.message.observation').click();
    await texts('.inspector blockquote').toEqual([markup]);
    await texts('.observed pre').toEqual([`${markup}\\u{202e}`]);
    await press('Edit this result and fork');
    await page.getByLabel('The result of look').fill("it's");
    await text('.command').toMatch(/^loopwright fork FILE t1 --at a1\.\d+ --result '"it'\\''s"'$/);
    await page.getByLabel('The result of look').fill('a\u202eb');
    await text('.command').toContain(String.raw`'"a\u202eb"'`);
    expect(await page.locator('main img').count()).toBe(0);
  });

  it('spells out the characters that reorder text, in every view', async () => {
    const world = newWorld();
    const odd = 'pay\u200f 1 2 \u202eba';
    const loop = defineLoop({
      models: {
        script: scriptedModel([callTool('write_blackboard', { key: odd, value: odd }), odd]),
        checker: () => finalAnswer({ pass: false, findings: [{ problem: odd, location: odd }] }),
      },
      roles: [
        { name: 'clerk', model: 'script', tools: ['write_blackboard'] },
        { name: 'validator', model: 'checker' },
      ],
      loop: { type: 'review', max_rounds: 1 },
    });
    await (await world.open()).run(loop, { id: 't1', goal: odd });
    const server = await startPage(world.options());
    const { page, text, press } = await visit(server);

    async function isSpelt(selector) {
      await text(selector).toContain(String.raw`pay\u{200f} 1 2 \u{202e}ba`);
      expect(await page.locator('body').textContent()).not.toMatch(/\p{Bidi_Control}/u);
    }
    await isSpelt('.goal > a');
    await page.goto(`${server.url}tasks/t1`);
    await isSpelt('.findings code');
    await page.locator('.message.observation').click();
    await press('State');
    await isSpelt('.inspector summary');
  });

  it('charts only the rounds that a fork paid for, and marks a result that no tool gave', async () => {
    const world = newWorld();
    const runtime = await world.open();
    let verdicts = 0;
    const replies = [priced(callTool('look')), () => priced(finalAnswer(`Try ${verdicts}`))];
    const reviewed = defineLoop({
      task: 'Look',
      models: {
        script: scriptedModel(replies, { per: 'assignment' }),
        checker: () => priced(finalAnswer({ pass: ++verdicts > 1, findings: [{ problem: 'look again' }] })),
      },
      tools: [tool('look', 'read', () => 'seen')],
      roles: [
        { name: 'clerk', model: 'script', tools: ['look'] },
        { name: 'validator', model: 'checker' },
      ],
      loop: { type: 'review' },
    });
    await runtime.run(reviewed, { id: 't1' });
    await runtime.fork(reviewed, 't1', { at: 'a3.2', result: 'other', id: 'f1' });
    const { page, text, texts } = await visit(await startPage(world.options()), 'tasks/f1');

    await text('.message.observation b').toMatch(/look\n.*look \(pinned\)$/);
    await page.keyboard.press('4');
    await texts('.columns small').toEqual(['Round 2']);
    await texts('.columns b').toEqual(['2.2K']);
  });

  it('follows the dark theme until it is switched, and fits a phone', async () => {
    const world = newWorld();
    await (await world.open()).run(mailer().loop, { id: 't1' });
    const phone = { colorScheme: 'dark', viewport: { width: 390, height: 800 } };
    const { page, texts, press } = await visit(await startPage(world.options()), 'tasks/t1', phone);
    const red = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)));

    await texts(STATUS).toEqual(['waiting']);
    expect(await page.locator('main').evaluate((main) => main.scrollWidth)).toBe(390);
    expect(await red()).toBeLessThan(50);
    await press('Switch theme');
    await expect.poll(red).toBeGreaterThan(200);
    await page.reload();
    await expect.poll(red).toBeGreaterThan(200);
  });

  it('keeps only the rows in view of 10,000 messages, and fetches a payload when it is chosen', async () => {
    const world = newWorld();
    const calls = Array.from({ length: 48 }, (_, n) => ['look', { n }]);
    const look = tool('look', 'read', ({ n }) => `${'-'.repeat(200)}the end of ${n}`);
    const loop = solo([callTools(...calls), 'Done'], {
      tools: [look],
      loop: { type: 'pipeline', stages: [{ role: 'clerk', for_each: 'input.items', concurrency: 50 }] },
    });
    await (await world.open()).run(loop, { id: 't1', input: { items: Array.from({ length: 193 }, (_, n) => n) } });
    const { page, text, at } = await visit(await startPage(world.options()), 'tasks/t1');

    await text('.list .filters').toMatch(/10,\d{3} messages/);
    await page.keyboard.press('End');
    await text('[aria-selected=true]').toMatch('succeeded');
    expect(await page.locator('body *').count()).toBeLessThan(2000);
    expect(await page.content()).not.toContain('the end of');
    await page.locator('.message.observation').last().click();
    await text('.observed').toMatch('the end of 47');
    await page.keyboard.press('Home');
    await at().toBe('start');
  });
});

onBothBuses('attachments on the page, with a scripted model', (newWorld) => {
  it("shows the task's files and a tool's image, and serves a document only as text", async () => {
    const world = newWorld();
    const workspace = tempFolder({ 'chart.png': png(40, 30) });
    const loop = solo([callTool('read_file', { path: 'chart.png' }), finalAnswer('Seen')], {
      builtIn: ['read_file'],
      workspace,
    });
    const attachments = [
      { name: 'shot.png', data: png(20, 10) },
      { name: '<b>page</b>.html', data: '<script>alert(1)</script>' },
    ];
    await (await world.open()).run(loop, { id: 't', attachments });
    const server = await startPage(world.options());
    const { page, texts } = await visit(server, 'tasks/t');
    const widths = () =>
      expect.poll(() => page.locator('.attachments img').evaluateAll((all) => all.map((img) => img.naturalWidth)));
    await texts('.attachments a').toEqual(['shot.png', '<b>page</b>.html']);
    await widths().toEqual([20]);
    const [tab] = await Promise.all([page.waitForEvent('popup'), page.getByRole('link', { name: 'shot.png' }).click()]);
    await expect.poll(() => tab.url()).toContain('/api/attachment');
    const served = await fetch(new URL(await page.locator('.attachments a').last().getAttribute('href'), server.url));
    expect([served.headers.get('content-type'), await served.text()]).toEqual([
      'text/plain; charset=utf-8',
      attachments[1].data,
    ]);
    await page.goto(`${server.url}tasks/t?at=a1.2`);
    await widths().toEqual([40]);
  });
});
