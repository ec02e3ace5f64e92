/** `search_code`. A model's pattern can take for ever to match, so it runs on a thread that can be stopped. */

import { once } from 'node:events';
import type * as Fs from 'node:fs';
import { Worker } from 'node:worker_threads';
import picomatch from 'picomatch';
import { z } from 'zod';
import { failed, succeeded } from '../../../../protocol/steps.ts';
import { messageOf } from '../../../../protocol/text.ts';
import { readingsOf } from '../../../common/globs.ts';
import { toFsPath } from '../../workspace/paths.ts';
import { defineBuiltIn } from '../tool.ts';
import { filesUnder } from './open-file.ts';

const MAX_MATCHES = 200;
const MAX_LINE_CHARS = 300;
/** A pattern that spends this long on one line is given up. */
const MAX_MS_PER_LINE = 3000;
const STALL_CHECK_MS = 250;

interface SearchJob {
  files: { path: string; file: string | Uint8Array }[];
  pattern: RegExp;
  /** A file's path, with accents composed, must match one of these if there are any. */
  globs: RegExp[];
  maxMatches: number;
  maxLineChars: number;
  /** Counts the lines and files begun. */
  progress: Int32Array;
}

/** Sent to the thread as text, so it uses nothing from outside itself. */
function search({ files, pattern, globs, maxMatches, maxLineChars, progress }: SearchJob, fs: typeof Fs): string[] {
  const matches: string[] = [];
  for (const { path, file } of files) {
    Atomics.add(progress, 0, 1);
    const name = typeof file === 'string' ? file : Buffer.from(file);
    if ((globs.length > 0 && !globs.some((glob) => glob.test(path.normalize()))) || !fs.lstatSync(name).isFile())
      continue;
    const bytes = fs.readFileSync(name);
    if (bytes.includes(0)) continue;
    for (const [index, line] of new TextDecoder().decode(bytes).split(/\r?\n/).entries()) {
      Atomics.add(progress, 0, 1);
      const at = line.search(pattern);
      if (at < 0) continue;
      const from = line.length > maxLineChars ? Math.max(0, at - maxLineChars / 3) : 0;
      const text = `${from > 0 ? '…' : ''}${line.slice(from, from + maxLineChars)}${from + maxLineChars < line.length ? '…' : ''}`;
      if (matches.push(`${path}:${index + 1}: ${text}`) > maxMatches) return matches;
    }
  }
  return matches;
}

async function searchInWorker(job: SearchJob, signal: AbortSignal): Promise<string[]> {
  const code = `const { parentPort, workerData } = require('node:worker_threads');
    parentPort.postMessage((${search})(workerData, require('node:fs')));`;
  const worker = new Worker(code, { eval: true, workerData: job, execArgv: [] });
  let seen = 0;
  let stalledMs = 0;
  const watch = setInterval(() => {
    const now = Atomics.load(job.progress, 0);
    const advice = 'The pattern takes too long to match. Use a simpler one, without a repeat inside a repeat.';
    stalledMs = now > 0 && now === seen ? stalledMs + STALL_CHECK_MS : 0;
    if (stalledMs >= MAX_MS_PER_LINE) worker.emit('error', new Error(advice));
    seen = now;
  }, STALL_CHECK_MS);
  try {
    const [matches] = await once(worker, 'message', { signal });
    return z.array(z.string()).parse(matches);
  } finally {
    clearInterval(watch);
    await worker.terminate();
  }
}

/** A glob with a `/` may start at the project's root, or at the folder that is searched. */
function globsUnder(folder: string, given: string): RegExp[] {
  const [, negation = '', glob = ''] = /^(!(?!\())?(?:\.?\/)?(.*)/s.exec(given) ?? [];
  const starts = glob.includes('/') ? ['', folder && `${folder.replace(/[^\p{L}\p{M}\p{N}/]/gu, '\\$&')}/`] : ['**/'];
  const all = starts.flatMap((start) => readingsOf(start + glob)).map((each) => picomatch.makeRe(each, { dot: true }));
  return negation ? [new RegExp(`^(?!${all.map(({ source }) => source).join('|')})`)] : all;
}

export const searchCode = defineBuiltIn({
  description:
    'Finds the lines that match a regular expression, as path:line: text. Use it to find where a name or a phrase occurs. ' +
    'Do not use it to read a file (use read_file), or for code that spans lines (use parse_ast).',
  parameters: z.object({
    pattern: z.string().min(1).describe('A JavaScript regular expression, matched against each line'),
    path: z.string().optional().describe('A folder or file. By default, the whole project'),
    glob: z.string().max(200).optional().describe('Only files that match, such as *.py'),
    ignore_case: z.boolean().optional(),
  }),
  effect: 'read',
  async run({ pattern: source, path = '.', glob, ignore_case }, context) {
    let pattern: RegExp;
    try {
      // Models often write the flag as other languages do.
      pattern = new RegExp(source.replace(/^\(\?i\)/, ''), ignore_case || source.startsWith('(?i)') ? 'i' : '');
    } catch (error) {
      return failed(`${messageOf(error)}. To find a character such as ( or [ itself, put \\ before it.`);
    }
    const checkout = await context.files();
    const { path: folder, paths, isShared } = await filesUnder(checkout, path);
    if (isShared) return failed(`"${path}" is shared, and is not searched. read_file and list_files can see it.`);
    const { file: root } = await checkout.locate('.', 'read');
    const job = {
      files: paths.map((each) => ({ path: each, file: toFsPath(root, each) })),
      pattern,
      globs: glob ? globsUnder(folder, glob) : [],
      maxMatches: MAX_MATCHES,
      maxLineChars: MAX_LINE_CHARS,
      progress: new Int32Array(new SharedArrayBuffer(4)),
    };
    const matches = await searchInWorker(job, context.signal);
    if (matches.length <= MAX_MATCHES) return succeeded(matches);
    const error_message = `These are the first ${MAX_MATCHES} matches. Narrow the pattern, path or glob.`;
    return { status: 'partial', data: matches.slice(0, MAX_MATCHES), error_message };
  },
});
