/** Loops that the scripted agent serves, and the scripted model behind it. Both are test doubles. */
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const SCRIPTED_AGENT = [process.execPath, fileURLToPath(new URL('scripted-agent.mjs', import.meta.url))];

export const calling = (name, args, content = '') => ({
  content,
  tool_calls: [{ id: 'call', type: 'function', function: { name, arguments: JSON.stringify(args) } }],
});
export const sh = (command, content) => calling('sh', { command }, content);

/** A model that gives these replies in order, and then the last again and again. A function among them is called. */
export function inTurn(...replies) {
  let count = 0;
  return (...given) => {
    const reply = replies[Math.min(count++, replies.length - 1)];
    return typeof reply === 'function' ? reply(...given) : reply;
  };
}

/** The ids of the processes below `ancestor`, or else of all, whose command line has the text. Parents come first. */
export function processesWith(text, ancestor) {
  const listing = execFileSync('ps', ['-axww', '-o', 'pid=,ppid=,args='], { encoding: 'utf8' });
  const all = [...listing.matchAll(/^ *(\d+) +(\d+) (.*)/gm)].map(([, pid, parent, line]) => ({ pid, parent, line }));
  const below = (id) => all.filter(({ parent }) => parent === id).flatMap((child) => [child, ...below(child.pid)]);
  return (ancestor ? below(String(ancestor)) : all)
    .filter(({ line }) => line.includes(text))
    .map(({ pid }) => Number(pid));
}

/** The files under the folder that hold the text. */
export const filesWith = (folder, text) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => readFileSync(path).includes(text));
