/** Runs git in the user's own repository: with their settings, but never with a hook. */
import { RefusedError } from '../../../../protocol/errors.ts';
import { decodeFileName, lstatIfExists } from '../paths.ts';
import { type GitExit, git } from '../store/git.ts';

const NO_HOOKS = ['-c', 'core.hooksPath=/dev/null', '-c', 'core.fsmonitor=false'];
/** Set when we are started from one of git's hooks, for a repository that may be another. */
const INHERITED_LOCATION = /^GIT_(DIR|WORK_TREE|INDEX_FILE|PREFIX|COMMON_DIR|OBJECT_DIRECTORY)$/;

interface GitOptions {
  stdin?: Uint8Array | string;
  env?: Record<string, string>;
}

function gitIn(folder: string, args: string[], { stdin, env }: GitOptions = {}): Promise<GitExit> {
  const inherited = Object.entries(process.env).filter(([name]) => !INHERITED_LOCATION.test(name));
  // Without optional locks, `git status` leaves the index as it is.
  const quiet = { GIT_OPTIONAL_LOCKS: '0', GIT_TERMINAL_PROMPT: '0' };
  return git([...NO_HOOKS, ...args], folder, { ...Object.fromEntries(inherited), ...quiet, ...env }, stdin);
}

export class Repository {
  /** `prefix` leads from the root to the folder that was opened. It is empty, or ends in `/`. */
  private constructor(
    readonly root: string,
    readonly prefix: string,
  ) {}

  /** The repository that holds the folder, or what git says if there is none. */
  static async open(folder: string): Promise<Repository | string> {
    if (!lstatIfExists(folder, '.')?.isDirectory()) return 'there is no such folder';
    const { code, stdout, stderr } = await gitIn(folder, ['rev-parse', '--show-toplevel', '--show-prefix']);
    const [root = '', prefix = ''] = String(stdout).split('\n');
    return code === 0 ? new Repository(root, prefix) : stderr.trim().replace(/^fatal: /, '');
  }

  async bytes(args: string[], options?: GitOptions): Promise<Buffer> {
    const { code, stdout, stderr } = await gitIn(this.root, args, options);
    if (code !== 0) throw new RefusedError(`git ${args[0]} failed: ${stderr.trim() || `it exited with ${code}`}`);
    return stdout;
  }

  async run(args: string[], options?: GitOptions): Promise<string> {
    return String(await this.bytes(args, options)).trimEnd();
  }

  /** For a question to which git answers no by failing. */
  async ask(...args: string[]): Promise<string | undefined> {
    const { code, stdout } = await gitIn(this.root, args);
    return code === 0 ? String(stdout).trimEnd() : undefined;
  }

  commitAt(revision: string): Promise<string | undefined> {
    return this.ask('rev-parse', '--quiet', '--verify', '--end-of-options', `${revision}^{commit}`);
  }
}

/** The rows of what git prints with `-z`. */
export const rowsOf = (output: Buffer): string[] =>
  output
    .toString('latin1')
    .split('\0')
    .slice(0, -1)
    .map((row) => decodeFileName(Buffer.from(row, 'latin1')));
