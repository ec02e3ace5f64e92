/**
 * Watches a command's processes, and says when they are too many or use too much memory. Control groups would need rights
 * that few users have, and a limit on address space breaks Node, Go and the JVM, which reserve far more than they use.
 */
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { BOUNDS } from '../../../../protocol/bounds.ts';
import { groupBy } from '../../../common/lists.ts';

const POLL_MS = { withMemoryLimit: 25, otherwise: 250 };
/** On a machine with many processes, looking takes at most this share of the time. */
const BUSY_SHARE = 0.05;

interface Process {
  pid: number;
  parent: number;
}

/** Empty for a process that has ended. */
function procFile(pid: number | string, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'latin1');
  } catch {
    return '';
  }
}

const kilobytesIn = (text: string, field: string) =>
  Number(new RegExp(`^${field}:\\s+(\\d+)`, 'm').exec(text)?.[1] ?? 0);
const ps = (...args: string[]) =>
  execFileSync('ps', args, { encoding: 'utf8' })
    .trim()
    .split('\n')
    .map((row) => row.trim().split(/\s+/).map(Number));

function allProcesses(): Process[] {
  if (process.platform !== 'linux') return ps('-axo', 'pid=,ppid=').map(([pid = 0, parent = 0]) => ({ pid, parent }));
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  // The program's name comes before the parent's id, and may hold anything.
  return pids.map((pid) => ({ pid: Number(pid), parent: Number(/.*\) \S (\d+)/s.exec(procFile(pid, 'stat'))?.[1]) }));
}

function familyOf(root: number): Set<number> {
  const children = groupBy(allProcesses(), ({ parent }) => parent);
  const family = new Set([root]);
  for (const pid of family) for (const child of children.get(pid) ?? []) family.add(child.pid);
  return family;
}

function usesMoreThan(family: Set<number>, bytes: number): boolean {
  const isOver = (kilobytes: number[]) => kilobytes.reduce((sum, each) => sum + each, 0) * 1024 > bytes;
  if (process.platform !== 'linux')
    return isOver(ps('-axo', 'pid=,rss=').flatMap(([pid = 0, rss = 0]) => (family.has(pid) ? rss : [])));
  const own = (pid: number) => ['RssAnon', 'RssShmem'].map(kilobytesIn.bind(null, procFile(pid, 'status')));
  // Forked processes share pages. Counting each page once is slower, so it only confirms.
  const shared = (pid: number) => kilobytesIn(procFile(pid, 'smaps_rollup'), 'Pss') || own(pid);
  return isOver([...family].flatMap(own)) && isOver([...family].flatMap(shared));
}

function excessOf(root: number, memoryBytes: number | undefined): string | undefined {
  const family = familyOf(root);
  if (family.size > BOUNDS.commandProcesses)
    return `it had more than the limit of ${BOUNDS.commandProcesses} processes at once`;
  if (memoryBytes === undefined || !usesMoreThan(family, memoryBytes)) return undefined;
  return `it needed more than the ${Math.round(memoryBytes / 2 ** 20)} MB of memory that sandbox.memory allows`;
}

/** Calls `onExcess` at most once. Gives the function that ends the watch. */
export function watchProcesses(
  root: number,
  memoryBytes: number | undefined,
  onExcess: (why: string) => void,
): () => void {
  const interval = memoryBytes === undefined ? POLL_MS.otherwise : POLL_MS.withMemoryLimit;
  function look(): void {
    const began = performance.now();
    const excess = excessOf(root, memoryBytes);
    if (excess) onExcess(excess);
    else timer = setTimeout(look, Math.min(Math.max(interval, (performance.now() - began) / BUSY_SHARE), 1000));
  }
  let timer = setTimeout(look, interval);
  return () => clearTimeout(timer);
}

function signalEach(pids: Iterable<number>, signal: NodeJS.Signals): void {
  for (const pid of pids) {
    try {
      process.kill(pid, signal);
    } catch {
      // It has ended meanwhile.
    }
  }
}

/** Stops a command's processes for the time of `work`, which can then read their files without any changing under it. */
export async function whilePaused<T>(root: number, work: () => Promise<T>): Promise<T> {
  const paused = new Set<number>();
  try {
    for (let running = [root]; running.length > 0; running = [...familyOf(root)].filter((pid) => !paused.has(pid))) {
      signalEach(running, 'SIGSTOP');
      for (const pid of running) paused.add(pid);
    }
    return await work();
  } finally {
    signalEach(paused, 'SIGCONT');
  }
}
