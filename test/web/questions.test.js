import { expect, it } from 'vitest';
import { callTool } from '../../src/testing/index.ts';
import { onBothBuses } from '../support/runtime.js';
import { poll, STATUS, visit, withBrowser } from './browser.js';
import { echo, solo, startPage, tool } from './harness.js';

withBrowser();

/** Each task asks to mail whoever its goal names, once for each word. */
async function mailroom(world) {
  const runtime = await world.open();
  const sent = [];
  const mail = (turn) => (request) => {
    const to = /Mail ([a-z ]+)/.exec(JSON.stringify(request.messages))[1].trim().split(' ')[turn];
    return to ? callTool('send', { to }) : echo(request);
  };
  const loop = solo([0, 1, 2].map(mail), { tools: [tool('send', 'external', ({ to }) => sent.push(to))] });
  await runtime.serve(loop);
  const ask = (id, names = id) => runtime.submit(loop, { id, goal: `Mail ${names}`, wait: true });
  return { runtime, sent, ask, server: await startPage(world.options()) };
}

const approveIn = (page, name) => page.locator('.question', { hasText: name }).getByRole('button', { name: 'Approve' });

/** Rests the pointer on the button once it takes clicks. Gives a click at that spot, whatever lies there by then. */
async function aimAt(page, button) {
  await poll(() => button.isEnabled()).toBe(true);
  const { x, y, width, height } = await button.boundingBox();
  await page.mouse.move(x + width / 2, y + height / 2);
  return () => page.mouse.click(x + width / 2, y + height / 2);
}

onBothBuses('questions on the page, with a scripted model', (newWorld, bus) => {
  it('approves the call under the pointer, while others arrive and are answered around it', async () => {
    const { runtime, sent, ask, server } = await mailroom(newWorld());
    for (const name of ['ann', 'bob', 'cy']) await ask(name);
    const { page, texts } = await visit(server, 'inbox');
    const before = await approveIn(page, 'bob').boundingBox();
    const click = await aimAt(page, approveIn(page, 'bob'));

    await ask('eve');
    await runtime.answer('ann', { reject: true, by: 'grace' });
    await texts('.question output').toEqual(['Already rejected by grace', '', '', '']);
    await texts('.question h2').toEqual(['Mail ann', 'Mail bob', 'Mail cy', 'Mail eve']);
    expect(await approveIn(page, 'bob').boundingBox()).toEqual(before);
    await click();
    await runtime.wait('bob');
    await texts('.closed h2').toEqual(['Mail ann', 'Mail bob']);
    await click();

    await page.mouse.move(0, 0);
    await texts('.question h2').not.toContain('Mail bob');
    await expect.poll(() => sent).toEqual(['bob']);
    expect((await runtime.list({ status: 'waiting' })).map(({ task_id }) => task_id)).toEqual(['eve', 'cy']);
  });

  if (bus === 'nats') return;

  it("does not put a task's next call where its last one was, and keeps what the slower of two people typed", async () => {
    const { runtime, sent, ask, server } = await mailroom(newWorld());
    await ask('t1', 'ann bob');
    const { page, texts, press } = await visit(server, 'tasks/t1');
    await page.clock.install();
    await page.reload();
    await page.getByLabel('A remark').fill('Only this once');
    const click = await aimAt(page, approveIn(page, 'ann'));

    await runtime.answer('t1', { approve: true, by: 'grace' });
    await texts('.question output').toEqual(['Already approved by grace', '']);
    await poll(() => approveIn(page, 'bob').isEnabled()).toBe(true);
    await click();

    await runtime.cancel('t1');
    await texts(STATUS).toEqual(['cancelled']);
    await texts('.closed').toHaveLength(2);
    await page.mouse.move(0, 0);
    await page.clock.fastForward(60_000);
    await texts('.question output').toEqual(['Already approved by grace']);
    expect(await page.getByLabel('A remark').inputValue()).toBe('Only this once');
    expect(sent).toEqual(['ann']);
    await press('Dismiss');
    await texts('section.question').toEqual([]);
  });

  it('tells the loser of a race which answer stands, until that is dismissed', async () => {
    const { runtime, ask, server } = await mailroom(newWorld());
    await ask('ann');
    const { page, text, texts, press } = await visit(server, 'inbox');
    await page.route('**/api/act', async (route) => {
      await runtime.answer('ann', { reject: true, by: 'grace' });
      await route.continue();
    });

    await press('Approve');
    await page.mouse.move(0, 0);
    await text('.empty').toMatch('Nothing waits');
    await text('.question .problem').toMatch('already rejected by grace, and that decision stands');
    await press('Dismiss');
    await texts('.question').toEqual([]);
  });

  it('takes no click on a button that has just moved, or that moved under a resting pointer', async () => {
    const { runtime, sent, ask, server } = await mailroom(newWorld());
    for (const name of ['ann', 'bob']) await ask(name);
    const { page, text } = await visit(server, 'inbox');
    const click = await aimAt(page, approveIn(page, 'ann'));

    // Whatever the cause, here the first card goes, and the click comes in the same instant.
    await page.evaluate(() => {
      const [first, second] = document.querySelectorAll('.question');
      first.style.display = 'none';
      second.querySelector('.primary').click();
    });
    await poll(() => approveIn(page, 'bob').isEnabled()).toBe(true);
    await click();
    await text('.act [role=alert]').toMatch('moved under your pointer');
    expect((await runtime.show('bob')).status).toBe('waiting');

    await poll(() => approveIn(page, 'bob').isEnabled()).toBe(true);
    await click();
    await expect.poll(() => sent).toEqual(['bob']);
  });
});
