import { expect, it, onTestFinished } from 'vitest';
import { defineLoop } from '../../src/index.ts';
import { hints } from '../../src/protocol/subjects.ts';
import { callTool, finalAnswer } from '../../src/testing/index.ts';
import { calling, inTurn, SCRIPTED_AGENT, sh } from '../support/agents/scripted.js';
import { startModelServer } from '../support/model-server.js';
import { onBothBuses, payloadsOf, tempFolder } from '../support/runtime.js';
import { STATUS, visit, withBrowser } from './browser.js';
import { echo, solo, startPage, tool } from './harness.js';

withBrowser();

const GOALS = '.goal > a';
const priced = (reply) => ({ ...reply, usage: { prompt_tokens: 1000, completion_tokens: 100 } });
const withFunction = (run, more) =>
  defineLoop({ name: 'desk', task: 'Work', roles: [{ name: 'clerk', run }], loop: { type: 'pipeline' }, ...more });

/** A promise, and the function that resolves it. */
function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return [opened, open];
}

onBothBuses('the views of the page, with scripted models', (newWorld, bus) => {
  it('searches, filters and pages all tasks, and comes back to a search', async () => {
    const world = newWorld();
    const runtime = await world.open();
    const filler = Array.from({ length: 900 }, (_, n) => `filler${n}`).join(' ');
    const old = { id: 'Old/ticket-7', goal: `Mend the lamp ${filler} in Zanzibar`, labels: { customer: 'acme' } };
    await runtime.submit(
      withFunction(() => 'ok', { name: 'archive' }),
      { ...old, priority: 'high' },
    );
    const newer = Array.from({ length: 60 }, (_, n) => ({ goal: `Job ${n}` }));
    await runtime.submitBatch(
      withFunction(() => 'ok'),
      newer,
    );
    const { page, text, texts, press } = await visit(await startPage(world.options()));
    const findsOld = () => texts(GOALS).toEqual([expect.stringMatching(/^Mend the lamp/)]);

    await texts(GOALS).toHaveLength(50);
    await texts('[aria-label=Loop] option').toEqual(['Any loop', 'archive', 'desk']);
    await page.getByRole('link', { name: 'Older tasks' }).click();
    await texts(GOALS).toHaveLength(11);
    await page.reload();
    await text('.tasks tr:last-child').toMatch(/high priority\s*customer=acme/);
    await page.getByRole('link', { name: 'customer=acme' }).click();
    await findsOld();
    await press('customer=acme ×');

    for (const words of ['zanzibar', 'LAMP  mend ', 'old/TICKET']) {
      await page.getByLabel('Search all tasks').fill('nothing like it');
      await text('.empty').toMatch('No task matches');
      await page.getByLabel('Search all tasks').fill(words);
      await findsOld();
    }
    await page.locator(GOALS).click();
    await text('.title').toMatch(/Old\/ticket-7\s*high priority\s*customer=acme/);
    await page.goBack();
    await findsOld();
    expect(await page.getByLabel('Search all tasks').inputValue()).toBe('old/TICKET');
  });

  it('carries on a task that its budget stopped, and retries one that failed', async () => {
    const world = newWorld();
    let [looks, isDown] = [0, true];
    const finish = () => {
      if (isDown) throw Object.assign(new Error('no such model'), { status: 404 });
      return 'Done';
    };
    const loop = solo([priced(callTool('look', { n: 1 })), priced(callTool('look', { n: 2 })), finish, finish], {
      tools: [tool('look', 'read', () => ++looks)],
      limits: { max_tokens: 1000 },
    });
    await (await world.open()).run(loop, { id: 't1' });
    const server = await startPage(world.options(), { loop, busFlags: ['--data', 'my data'] });
    const { page, text, texts, press } = await visit(server, 'tasks/t1');

    await text('.carry-on').toMatch('used up its budget');
    await texts('.command').toEqual(["loopwright run FILE --id t1 --data 'my data'"]);
    await page.getByLabel('Raise max_tokens to').fill('1000');
    await text('.carry-on .problem').toMatch('more than 1000');
    await page.getByLabel('Raise max_tokens to').fill('90000');
    await press('Raise and carry on');

    await texts(STATUS).toEqual(['failed']);
    await texts('.command').toEqual(["loopwright retry t1 --data 'my data'"]);
    isDown = false;
    await press('Retry');
    await texts(STATUS).toEqual(['succeeded']);
    expect(looks).toBe(2);
  });

  it('shows the workers, and the mail that nobody serves', async () => {
    const world = newWorld();
    const runtime = await world.open();
    await runtime.serve(
      withFunction(() => 'ok'),
      { concurrency: 3 },
    );
    await runtime.submit(withFunction(() => 'ok', { name: 'lonely' }));
    const { text, texts } = await visit(await startPage(world.options()), 'workers');
    await text('[aria-label=Workers] tbody').toMatch(/desk.*clerk.*0 of 3$/);
    await texts('[aria-label=Queues] tr:has(.tag) td').toEqual([
      'lonely',
      'supervisor',
      '1',
      expect.any(String),
      'none',
    ]);
    await text('.notice').toMatch('Nobody serves "supervisor" of the loop "lonely"');
  });

  if (bus === 'nats') return;

  it("lists a child's wait once, sends its signal, and leads from parent to child and back", async () => {
    const world = newWorld();
    const states = { parcel: { wait: 'returned', next: 'weigh' }, weigh: { role: 'clerk', next: 'done' } };
    const child = withFunction(({ context }) => context.signals[0].input.grams, {
      name: 'returns',
      loop: { type: 'machine', initial: 'parcel', states },
    });
    const loop = withFunction(undefined, { roles: [{ name: 'refund', loop: child }] });
    await (await world.open()).run(loop, { id: 't1' });
    const { page, text, texts, press } = await visit(await startPage(world.options(), { loop }), 'inbox');

    await texts('.question h3').toEqual(['Waits for a signal']);
    await page.getByRole('link', { name: 'Work', exact: true }).click();
    await texts(STATUS).toEqual(['waiting']);
    await page.getByLabel('Its input').fill('{"grams": ');
    await text('.problem').toMatch('not valid JSON');
    await page.getByLabel('Its input').fill('{"grams": 410}');
    await press('Send the signal');
    await text('[aria-label=Outcome]').toMatch(/Output\s*410/);
    await page.getByRole('link', { name: 't1~a1' }).click();
    await page.getByRole('link', { name: 'child of t1' }).click();
    await texts('.title code').toEqual(['t1']);
  });

  it('counts what a running or cancelled task has spent in the list, whose rows hold still under the pointer', async () => {
    const world = newWorld();
    const runtime = await world.open();
    const [never] = gate();
    const loop = solo([priced(callTool('look')), () => never], { tools: [tool('look', 'read', () => 'seen')] });
    await runtime.serve(loop);
    await runtime.submit(loop, { id: 't1', goal: 'First' });
    await expect.poll(async () => (await runtime.show('t1')).usage.tool_calls).toBe(1);
    const { page, text, texts } = await visit(await startPage(world.options()));
    const spent = () => texts('tbody .wide').toEqual(['–', '1', '1.1K', '–']);
    await spent();

    await page.locator(GOALS).hover();
    await runtime.submit(
      withFunction(() => 'ok'),
      { goal: 'Second' },
    );
    await runtime.cancel('t1');
    await text('thead').toMatch('held still');
    await texts('.tasks .status').toEqual(['cancelled']);
    await spent();
    expect((await runtime.list({ status: 'cancelled' }))[0].usage).toEqual((await runtime.show('t1')).usage);
    await page.mouse.move(0, 0);
    await texts(GOALS).toEqual(['Second', 'First']);
  });

  it('follows a streaming task until the reader scrolls up, and again when asked', async () => {
    const world = newWorld();
    const runtime = await world.open();
    const [[halfway, goOn], [ending, end]] = [gate(), gate()];
    const server = await startPage(world.options());
    const step = (n) => async () => {
      if (n === 20) await halfway;
      const streamed = { task_id: 't1', assignment_id: 'a1', role: 'clerk', step: n, text: 'word '.repeat(n * 3) };
      server.bus.hint(hints.tokens('t1'), JSON.stringify(streamed));
      return n >= 40 ? ending : callTool('look', { n });
    };
    const loop = solo(
      Array.from({ length: 42 }, (_, n) => step(n)),
      {
        tools: [tool('look', 'read', ({ n }) => `seen ${n}`)],
        limits: { max_steps: 100 },
      },
    );
    await runtime.serve(loop);
    await runtime.submit(loop, { id: 't1' });
    const { page, text, press } = await visit(server, 'tasks/t1');
    const distanceFromEnd = () =>
      expect.poll(() => page.getByRole('listbox').evaluate((l) => l.scrollHeight - l.scrollTop - l.clientHeight));

    await text('.message').toMatch('seen 19');
    goOn();
    await text('.message').toMatch('seen 39');
    await distanceFromEnd().toBeLessThan(2);
    await page.getByRole('listbox').evaluate((list) => list.scrollBy(0, -300));
    await page.getByRole('button', { name: 'Follow' }).waitFor();
    await runtime.feedback('t1', 'Keep going');
    await distanceFromEnd().toBeGreaterThan(300);
    await press('Follow');
    await distanceFromEnd().toBeLessThan(2);
    end('Done');
  });

  it('draws many stages legibly, with each name inside its box, and keeps the zoom in the address', async () => {
    const world = newWorld();
    const names = [
      '需求分析与整理专员',
      '系统架构设计师',
      'WWWWWWWWWWWWWWWW',
      '测试',
      '安全审查员',
      '文档编写员',
      '发布经理',
    ];
    const loop = withFunction(undefined, { roles: names.map((name) => ({ name, run: () => 'ok' })) });
    await (await world.open()).run(loop, { id: 't1' });
    const { page, texts, press } = await visit(await startPage(world.options()), 'tasks/t1');
    const measure = () =>
      page.locator('.state').evaluateAll((states) =>
        states.map((state) => {
          const [box, text] = ['rect', 'text'].map((part) => state.querySelector(part).getBoundingClientRect());
          return { pixels: 12.5 * state.getScreenCTM().a, fits: text.left > box.left && text.right < box.right };
        }),
      );

    for (const key of ['1', '2']) {
      await page.keyboard.press(key);
      await texts('.zoom').toHaveLength(key === '2' ? 1 : 0);
      await texts('.state text').toEqual(expect.arrayContaining(names));
      expect((await measure()).filter(({ pixels, fits }) => pixels < 11 || !fits)).toEqual([]);
    }
    const [{ pixels }] = await measure();
    await press('Zoom in');
    await expect.poll(() => page.url()).toMatch('zoom=');
    await page.reload();
    await expect.poll(async () => (await measure())[0]?.pixels).toBeGreaterThan(pixels * 1.2);
  });

  it("shows a coding agent's plan and changes, and the evidence before its claim", async () => {
    const world = newWorld();
    const model = await startModelServer(
      inTurn(calling('plan', { steps: ['Mend a.txt'] }), sh('echo right > a.txt'), 'Mended.'),
    );
    onTestFinished(model.close);
    const loop = defineLoop({
      task: 'Mend it',
      workspace: tempFolder({ 'a.txt': 'wrong\n' }),
      models: { large: { model: 'scripted', base_url: model.url } },
      roles: [
        { name: 'coder', model: 'large', agent: { command: SCRIPTED_AGENT } },
        { name: 'validator', guard: true, checks: ['grep -q right a.txt'] },
      ],
    });
    await (await world.open()).run(loop, { id: 't1' });
    const { page, text, texts } = await visit(await startPage(world.options()), 'tasks/t1');

    await text('[aria-label=Outcome]').toMatch(/✓ grep -q right a.txt.*only exit codes.*Mended/s);
    await page.locator('.message.activity', { hasText: 'plan' }).click();
    await text('.inspector .brief').toMatch('pending Mend a.txt');
    await page.locator('.message.observation').click();
    await texts('.inspector .line code').toEqual(['wrong', 'right']);
    await page.keyboard.press('5');
    await expect.poll(() => page.locator('.checked h2').innerText()).toBe('Passed grep -q right a.txt');
  });

  it('tells new, deleted, emptied and executable files apart', async () => {
    const world = newWorld();
    const workspace = tempFolder({ 'gone.txt': 'a\n', 'blank.txt': 'a\n', 'run.sh': 'a\n', 'shorter.txt': 'a\nb\n' });
    const command = [
      'sh',
      '-c',
      'rm gone.txt; : > blank.txt; chmod +x run.sh; echo a > shorter.txt; : > new.txt; echo ok',
    ];
    const loop = withFunction(undefined, { workspace, roles: [{ name: 'clerk', command }] });
    await (await world.open()).run(loop, { id: 't1' });
    const { texts } = await visit(await startPage(world.options()), 'tasks/t1?view=diff');
    await texts('.file summary').toEqual([
      'blank.txtemptied+0−1',
      'gone.txtdeleted+0−1',
      'new.txtadded+0−0',
      'run.shnow executable+0−0',
      'shorter.txt+0−1',
    ]);
  });

  it("shows a rejecting verdict's request and reply, a role without a price, and each attempt's own path", async () => {
    const world = newWorld();
    let verdicts = 0;
    const loop = defineLoop({
      task: 'Write',
      models: {
        paid: { model: () => priced(finalAnswer('A line')), price: { input: 1, output: 10 } },
        free: () => priced(finalAnswer({ pass: false, findings: [{ problem: `too plain ${++verdicts}` }] })),
      },
      roles: [
        { name: 'writer', model: 'paid' },
        { name: 'validator', model: 'free', prompt: 'Be strict' },
      ],
      loop: { type: 'review', max_rounds: 1, attempts: 2 },
    });
    await (await world.open()).run(loop, { id: 't1' });
    const { page, text, texts, press } = await visit(await startPage(world.options()), 'tasks/t1');

    await texts('.brief .status').toEqual(['incomplete', 'incomplete']);
    await page.getByRole('link', { name: 'Attempt 2' }).click();
    await texts('.message.assignment .tag').toEqual(['#2', '#2']);
    await page.locator('.message.result', { hasText: 'rejected' }).click();
    await press('Request');
    await text('.inspector .panel').toMatch('Be strict');
    await press('Reply');
    await text('.inspector .panel').toMatch('too plain');
    await page.keyboard.press('2');
    await expect.poll(() => page.locator('.path b', { hasText: 'writer' }).count()).toBe(1);
    await page.keyboard.press('4');
    await texts('.bars b').toEqual(['0.0040', 'no price']);
    await texts('.bars small').toEqual(['', '']);
    await text('tfoot').toMatch('≥ 0.0040');
    await text('.heading .figures').toMatch('≥ 0.0040');
    await page.keyboard.press('t');
    await text('.tasks tbody').toMatch('≥ 0.0040');
  });

  it('forks with the line endings that a result had, and with text for a call that failed', async () => {
    const world = newWorld();
    const runtime = await world.open();
    const read = (path) => callTool('read_file', { path });
    const workspace = tempFolder({ 'dos.txt': 'one\r\ntwo\r\nunix\nend' });
    const loop = solo([read('dos.txt'), read('missing.txt'), echo], { builtIn: ['read_file'], workspace });
    await runtime.run(loop, { id: 't1' });
    const server = await startPage(world.options(), { loop });
    const { page, text, press } = await visit(server);

    async function pinnedByFork(at, edit) {
      await page.goto(`${server.url}tasks/t1?at=${at}&fork=open`);
      const editor = page.getByLabel('The result of read_file');
      await editor.fill(edit(await editor.inputValue()));
      await press('Fork and run');
      await text('.title').toMatch('forked from t1');
      const observations = await payloadsOf(runtime, await page.locator('.title code').textContent(), 'observation');
      return observations.find(({ pinned }) => pinned).data;
    }
    expect(await pinnedByFork('a1.2', (was) => was.replace('two', '2\nmore'))).toBe('one\r\n2\r\nmore\r\nunix\nend');
    expect(await pinnedByFork('a1.4', (was) => `${was}It exists`)).toBe('It exists');
  });

  it("has room on a phone for the end of an item's path", async () => {
    const world = newWorld();
    const loop = solo(['Done'], { loop: { type: 'pipeline', stages: [{ role: 'clerk', for_each: 'input.items' }] } });
    await (await world.open()).run(loop, { id: 't1', input: { items: ['src/module-119.js'] } });
    const phone = { viewport: { width: 375, height: 740 } };
    const { page } = await visit(await startPage(world.options()), 'tasks/t1', phone);
    expect(await page.locator('.message.action .item').evaluate((tag) => tag.scrollWidth - tag.clientWidth)).toBe(0);
  });

  it('names the item on each row of a for_each, and keeps a search for one in the address', async () => {
    const world = newWorld();
    const items = ['ash', 'birch', 'cedar'].map((tree) => ({ note: 'x'.repeat(300), tree }));
    const loop = solo(['Done'], { loop: { type: 'pipeline', stages: [{ role: 'clerk', for_each: 'input.items' }] } });
    await (await world.open()).run(loop, { id: 't1', input: { items } });
    const { page, texts, press } = await visit(await startPage(world.options()), 'tasks/t1');

    await texts('.message.action .item').toHaveLength(3);
    await press('Everything');
    await page.getByLabel('Search the rows').fill('answers BIRCH ');
    await expect.poll(() => page.url()).toMatch('BIRCH');
    await page.reload();
    await texts('.message .item').toEqual([expect.stringMatching(/tree: birch$/)]);
    await texts('.chips [aria-pressed=true]').toEqual(['Everything']);
  });
});
