/** Retakes docs/images/timeline.png from a run of the demo, with its scripted model. Build first. */
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { launchChromium } from '../test/web/chromium.js';

const inRepository = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const main = inRepository('dist/cli/main.js');
const data = mkdtempSync(join(tmpdir(), 'loopwright-'));
const env = { ...process.env, LOOP_DATA: data, NATS_URL: '', OPENAI_API_KEY: '' };

execFileSync(process.execPath, [main, 'demo', '--id', 'demo'], { env, stdio: 'ignore' });
const server = spawn(process.execPath, [main, 'ui', '--port', '0'], { env, stdio: ['ignore', 'pipe', 'inherit'] });
const browser = await launchChromium();
try {
  const [url] = await once(createInterface(server.stdout), 'line');
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.goto(`${url}tasks/demo`);
  await page.getByRole('option').first().waitFor();
  await page.keyboard.press('End');
  // The edit that mends what the validator found.
  await page.locator('.message.observation', { hasText: 'write_file' }).last().click();
  await page.locator('.line.added').first().waitFor();
  await page.getByRole('listbox').evaluate((list) => list.scrollBy(0, -120));
  await page.mouse.move(0, 0);
  await page.screenshot({ path: inRepository('docs/images/timeline.png') });
} finally {
  await browser.close();
  server.kill();
  await once(server, 'close');
  rmSync(data, { recursive: true });
}
