/** Runs the git program. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { buffer, text } from 'node:stream/consumers';
import { RefusedError } from '../../../../protocol/errors.ts';
import { hasCode } from '../../../common/system-errors.ts';

export interface GitExit {
  code: number | null;
  stdout: Buffer;
  stderr: string;
}

export async function git(
  args: string[],
  cwd: string,
  env: Record<string, string | undefined>,
  stdin?: Uint8Array | string,
): Promise<GitExit> {
  const child = spawn('git', args, { cwd, env: { PATH: process.env.PATH, ...env } });
  // If git stops reading, its exit code says why.
  child.stdin.on('error', () => {}).end(stdin);
  try {
    const [stdout, stderr] = await Promise.all([buffer(child.stdout), text(child.stderr), once(child, 'close')]);
    return { code: child.exitCode, stdout, stderr };
  } catch (error) {
    if (!hasCode(error, 'ENOENT')) throw error;
    throw new RefusedError('A loop with a workspace needs git, which is not on the PATH. Install git.');
  }
}
