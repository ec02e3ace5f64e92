/** Real folders, stores and sandboxes over a bus's blobs held in memory. All end with the test. */
import { execFileSync } from 'node:child_process';
import { lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { openWorkspaces } from '../../../../src/runtime/effects/workspace/open.ts';
import { tempFolder } from '../../../support/runtime.js';

export const CLOSED = { network: false, env: [], read: [], write: [] };

/** A value is a file's content, `{ link }` or `{ executable }`. */
export function write(folder, files) {
  for (const [path, value] of Object.entries(files)) {
    const file = join(folder, path);
    mkdirSync(dirname(file), { recursive: true });
    if (typeof value === 'string' || Buffer.isBuffer(value)) writeFileSync(file, value);
    else if (value.link) symlinkSync(value.link, file);
    else writeFileSync(file, value.executable, { mode: 0o755 });
  }
  return folder;
}

/** The reverse of `write`, with an empty folder as `{}`. */
export function read(folder, prefix = '') {
  const entries = readdirSync(folder).flatMap((name) => {
    const [file, path] = [join(folder, name), prefix + name];
    const stats = lstatSync(file);
    if (stats.isSymbolicLink()) return [[path, { link: readlinkSync(file) }]];
    if (stats.isDirectory()) return readdirSync(file).length ? Object.entries(read(file, `${path}/`)) : [[path, {}]];
    const bytes = readFileSync(file);
    const content = bytes.equals(Buffer.from(String(bytes))) ? String(bytes) : bytes;
    return [[path, stats.mode & 0o100 ? { executable: content } : content]];
  });
  return Object.fromEntries(entries);
}

export function memoryBlobs() {
  const blobs = {
    stored: new Map(),
    puts: 0,
    gets: 0,
    async putBlob(hash, bytes) {
      blobs.puts++;
      blobs.stored.set(hash, bytes);
    },
    async getBlob(hash) {
      blobs.gets++;
      return blobs.stored.get(hash);
    },
  };
  return blobs;
}

export function machine(blobs, { data = tempFolder(), sandbox = true } = {}) {
  const workspaces = openWorkspaces({ data, blobs, sandbox });
  onTestFinished(() => workspaces.close());
  return workspaces;
}

export const git = (cwd, ...args) =>
  execFileSync('git', args, { cwd, encoding: 'utf8', env: { PATH: process.env.PATH }, stdio: 'pipe' }).trim();

/** A user's folder with these files, and a checkout of its snapshot. */
export async function project(files, { protect = [], share = ['**/node_modules'], before, layers, ...options } = {}) {
  const path = write(options.path ?? tempFolder(), files);
  before?.(path);
  const config = { path, protect, share, ...layers };
  const blobs = memoryBlobs();
  const data = options.data ? join(path, options.data) : tempFolder();
  const workspaces = machine(blobs, { data, sandbox: options.sandbox });
  const base = await workspaces.snapshot(config);
  const checkout = await workspaces.checkout(base, config, { task: 'first', base });

  function sh(line, { policy, on = checkout, ...rest } = {}) {
    const { signal } = new AbortController();
    return on.exec({ argv: ['sh', '-c', line], policy: { ...CLOSED, ...policy }, env: {}, signal, ...rest });
  }

  /** What a line prints as one step: a worker's changes are committed, and a check's thrown away. */
  async function step(line, { on = checkout, purpose = 'work', ...rest } = {}) {
    const { stdout, stderr } = await sh(line, { on, purpose, ...rest });
    await (purpose === 'work' ? on.commit() : on.rollback());
    return (stdout + stderr).trim();
  }
  const open = (tree = base, task = 'first') => workspaces.checkout(tree, config, { task, base });

  /** The tree that a line of shell makes of the snapshot. */
  async function variant(line) {
    const own = await workspaces.checkout(base, config);
    execFileSync('sh', ['-ec', line], { cwd: own.folder });
    const { tree } = await own.commit();
    await own.release();
    return tree;
  }
  return { path, config, blobs, data, workspaces, base, checkout, sh, step, open, variant };
}

/** Whether any process has this text among its arguments. */
export const running = (marker) => execFileSync('ps', ['-Aww', '-o', 'args'], { encoding: 'utf8' }).includes(marker);
