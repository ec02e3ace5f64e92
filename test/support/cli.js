/** Drives the built `loopwright` command as a user would, in a temporary project, on either bus. */
import { spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, expect, onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { BUNDLED_MAIN, SHORT_LIVED } from './bundle.js';
import { startModelServer } from './model-server.js';
import { newPrefix, startNats } from './nats.js';

export const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** The developer's own keys, servers and colours never reach a test. */
const CLEAN_ENV = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(OPENAI_|LOOP_|NATS_|OTEL_|LOG_LEVEL|FORCE_COLOR|NO_COLOR)/.test(name),
  ),
);

const quoted = (word) => `'${word.replaceAll("'", "'\\''")}'`;

/** util-linux's `script` gives the command a terminal, on which standard output and error are one. */
const onTerminal = (argv) => ['script', '-qefc', `stty cols 120; exec ${argv.map(quoted).join(' ')}`, '/dev/null'];

export const jsonLines = (text) =>
  text
    .split('\n')
    .filter((line) => line.startsWith('{'))
    .map((line) => JSON.parse(line));

/**
 * Starts the command, and kills it when the test ends. `stdout`, `stderr` and `logs` (pino's lines, parsed) grow as it
 * runs; `exited` resolves to this same object with `code` and `signal` set; `printed(pattern)` waits for output.
 * Options: `cwd`, `env`, `stdin` (text), `terminal` (run under a pty: use `type(text)`), `main` (such as `MAIN`).
 */
export function startCli(args, { cwd, env, stdin, terminal = false, main = BUNDLED_MAIN } = {}) {
  const argv = [process.execPath, ...(main === BUNDLED_MAIN ? [] : SHORT_LIVED), main, ...args];
  const [program, ...rest] = terminal ? onTerminal(argv) : argv;
  const child = spawn(program, rest, { cwd, env: { ...CLEAN_ENV, ...env } });
  const chunks = { stdout: [], stderr: [] };
  for (const [name, list] of Object.entries(chunks)) child[name].on('data', (chunk) => list.push(chunk));
  child.stdin.on('error', () => {});
  if (!terminal) child.stdin.end(stdin);

  const command = {
    child,
    pid: child.pid,
    get bytes() {
      return Buffer.concat(chunks.stdout);
    },
    get stdout() {
      return String(command.bytes);
    },
    get stderr() {
      return String(Buffer.concat(chunks.stderr));
    },
    get logs() {
      return jsonLines(command.stderr.slice(0, command.stderr.lastIndexOf('\n') + 1));
    },
    exited: new Promise((resolve) => {
      child.on('close', (code, signal) => resolve(Object.assign(command, { code, signal })));
    }),
    type: (text) => child.stdin.write(text),
    async printed(pattern) {
      const output = () => command.stdout + command.stderr;
      await expect.poll(() => 'code' in command || output().search(pattern) >= 0).toBe(true);
      expect(output()).toMatch(pattern);
      return command;
    },
    stop(signal = 'SIGTERM') {
      child.kill(signal);
      return command.exited;
    },
  };
  onTestFinished(() => command.stop('SIGKILL'));
  return command;
}

/**
 * Call it at the top of a file: `describe.each(buses())('on $name', (bus) => …)`. The file's tests share one
 * nats-server, started when first needed, and each project gets its own prefix on it.
 */
export function buses() {
  let server;
  afterAll(async () => (await server)?.stop());
  async function natsEnv() {
    server ??= startNats();
    return { NATS_URL: (await server).url, LOOP_PREFIX: newPrefix() };
  }
  return [
    { name: 'the local bus', env: async () => ({}) },
    { name: 'NATS', env: natsEnv },
  ];
}

/**
 * Makes a folder that lasts for the test, in which commands run.
 * - `loop`: the text of `loop.yaml`, or an object with its keys. `files`: more files, by path.
 * - `model`: a handler for `startModelServer`, which then stands behind every alias. `project.model` is the server.
 * - `bus`: one of `buses()`; by default the local one. `env`: more variables.
 */
export async function makeProject({ loop, files = {}, model, bus, env } = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'loopwright-')));
  const folder = join(root, 'project');
  mkdirSync(folder);
  const server = model && (await startModelServer(model));
  onTestFinished(async () => {
    await server?.close();
    rmSync(root, { recursive: true, force: true, maxRetries: 5 });
  });

  const project = {
    folder,
    model: server,
    env: {
      ...(server && { OPENAI_BASE_URL: server.url, OPENAI_API_KEY: 'test', LOOP_MODEL: 'scripted' }),
      ...(await bus?.env()),
      ...env,
    },
    read: (path) => readFileSync(join(folder, path), 'utf8'),
    write(path, content) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(
        join(folder, path),
        typeof content === 'string' || Buffer.isBuffer(content) ? content : stringify(content),
      );
    },
    /** In the background. See `startCli`. */
    start: (args, options = {}) => startCli(args, { cwd: folder, ...options, env: { ...project.env, ...options.env } }),
    /** To its end. Gives `code`, `stdout`, `stderr`, `bytes` and `logs`. */
    run: (args, options) => project.start(args, options).exited,
    /** To its end with `--json`, whatever its exit code. Gives what it printed, parsed. */
    async json(args, options) {
      const { stdout, stderr } = await project.run(['--json', ...args], options);
      if (!stdout) throw new Error(`loopwright ${args.join(' ')} printed nothing:\n${stderr}`);
      return JSON.parse(stdout);
    },
    /** Starts `serve loop.yaml` with these further arguments, and resolves once it is ready. */
    serve: (args = [], options) => project.start(['serve', 'loop.yaml', ...args], options).printed(/^ready: /m),
    /** A task's envelopes so far. */
    messages: async (id) => jsonLines((await project.run(['tail', id, '--no-follow', '--json'])).stdout),
  };
  for (const [path, content] of Object.entries({ ...(loop && { 'loop.yaml': loop }), ...files }))
    project.write(path, content);
  return project;
}
