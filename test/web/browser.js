/** One Chromium for a test file, and a tab in it for each visit. */
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { launchChromium } from './chromium.js';

export const STATUS = '.heading .status';

let browser;

/** Each look into the page is work for three processes. */
export const poll = (look) => expect.poll(look, { interval: 100 });

/** Call it at the top of a file. */
export function withBrowser() {
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser?.close());
}

/** The test fails if the page throws, breaks its security policy, or asks another server for anything. */
export async function visit({ url }, path = '', options = {}) {
  // What pulses would be drawn again for every frame.
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, reducedMotion: 'reduce', ...options });
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on('request', (request) => request.url().startsWith(url) || faults.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url + path);
  return {
    page,
    texts: (selector) => poll(() => page.locator(selector).allTextContents()),
    text: (selector) => poll(async () => (await page.locator(selector).allTextContents()).join('\n')),
    press: (name) => page.getByRole('button', { name, exact: true }).click(),
    at: () => expect.poll(() => new URL(page.url()).searchParams.get('at')),
  };
}
