/**
 * Installs the real coding agents from npm, with the Node that they need, and runs `test/agents/real.js` on them.
 * Arguments go to vitest, as in `-t claude`.
 */
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const dependencies = {
  '@agentclientprotocol/claude-agent-acp': '0.117.1',
  '@agentclientprotocol/codex-acp': '2.13.0',
  '@qwen-code/qwen-code': '0.24.4',
  'opencode-ai': '1.19.5',
  node: '22.24.0',
};

const root = fileURLToPath(new URL('..', import.meta.url));
const folder = join(root, 'node_modules/.cache/loopwright-agents');
mkdirSync(folder, { recursive: true });
writeFileSync(join(folder, 'package.json'), JSON.stringify({ private: true, dependencies }));
console.log('Installing the agents. The first time, this takes 1.5 GB.');
execFileSync('npm', ['install', '--no-audit', '--no-fund', '--loglevel=error'], { cwd: folder, stdio: 'inherit' });

const env = { ...process.env, AGENTS_BIN: join(folder, 'node_modules/.bin') };
const args = ['vitest', 'run', '--mode', 'agents', ...process.argv.slice(2)];
process.exitCode = spawnSync('npx', args, { cwd: root, env, stdio: 'inherit' }).status ?? 1;
