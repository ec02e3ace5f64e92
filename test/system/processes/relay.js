/**
 * Runs a command in a network namespace that has only a loopback: `node relay.js FOLDER PORT,PORT COMMAND…`. Each port
 * leads to the Unix socket of its name in the folder, which is the one way out.
 */
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { findProgram } from '../../support/programs.js';

const [folder, ports, program, ...args] = process.argv.slice(2);
execFileSync(findProgram('ip'), ['link', 'set', 'lo', 'up']);
for (const port of ports.split(',')) {
  const server = createServer({ noDelay: true }, (near) => pipeline(near, connect(join(folder, port)), near, () => {}));
  await once(server.listen(Number(port), '127.0.0.1'), 'listening');
}
spawn(program, args, { stdio: 'inherit' }).on('exit', (code) => process.exit(code ?? 1));
