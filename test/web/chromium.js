/** Starts the machine's own Chromium, headless, and keeps it from calling home. */
import { chromium } from 'playwright-core';
import { CHROMIUMS, findProgram } from '../support/programs.js';

export function launchChromium() {
  const executablePath = process.env.CHROMIUM ?? CHROMIUMS.map(findProgram).find(Boolean);
  if (!executablePath) throw new Error('Chromium is not on the PATH. Install it, or set CHROMIUM to its path.');
  return chromium.launch({
    executablePath,
    // Users' browsers limit how often a page may change its address.
    ignoreDefaultArgs: ['--disable-ipc-flooding-protection'],
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
      // Fewer processes, and no optimising of code that soon ends.
      '--disable-software-rasterizer',
      '--in-process-gpu',
      '--enable-features=NetworkServiceInProcess2',
      '--js-flags=--no-opt',
    ],
  });
}
