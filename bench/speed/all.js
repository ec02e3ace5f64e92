/** `npm run bench`: installs the peers if need be, and compares Loopwright with them. */
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';

if (!existsSync(new URL('node_modules/.package-lock.json', import.meta.url))) {
  console.error('Installing the peers. SQLite may have to be compiled, which takes a few minutes.');
  execFileSync('npm', ['ci', '--no-audit', '--no-fund'], {
    cwd: new URL('.', import.meta.url),
    stdio: ['ignore', 2, 2],
  });
}
await import('./compare.js');
