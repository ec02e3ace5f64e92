/** Runs `bench/live-model.js` over each API against a real llama.cpp server, which `llama-server.sh` sets up. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

const pathOf = (file) => fileURLToPath(new URL(file, import.meta.url));

const placeholder = createServer().listen(0, '127.0.0.1');
await once(placeholder, 'listening');
const { port } = placeholder.address();
await once(placeholder.close(), 'close');

const origin = `http://127.0.0.1:${port}`;
const BASE_URLS = { chat: `${origin}/v1`, responses: `${origin}/v1`, anthropic: origin };

const server = spawn(pathOf('llama-server.sh'), process.argv.slice(2), {
  env: { ...process.env, PORT: String(port) },
  stdio: ['ignore', 'ignore', 'pipe'],
});
let log = '';
server.stderr.on('data', (text) => {
  log = `${log}${text}`.slice(-4000);
});

try {
  console.log('Starting llama.cpp. The first time, this downloads it and a model.');
  while (!(await fetch(`${origin}/health`).catch(() => undefined))?.ok) {
    if (server.exitCode !== null || server.signalCode !== null) throw new Error(`llama.cpp did not start:\n${log}`);
    await setTimeout(250);
  }
  for (const [api, url] of Object.entries(BASE_URLS)) {
    console.log(`\n== ${api}`);
    const env = { ...process.env, OPENAI_BASE_URL: url, OPENAI_API_KEY: '', LOOP_MODEL: 'local' };
    const run = spawn(process.execPath, [pathOf('../bench/live-model.js'), api], { env, stdio: 'inherit' });
    const [code] = await once(run, 'exit');
    if (code !== 0) process.exitCode = 1;
  }
} finally {
  server.kill();
}
