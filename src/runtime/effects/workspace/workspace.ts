/** Tasks' files: git trees that any machine can rebuild from the bus, and private folders to work in. */

import type { Readable, Writable } from 'node:stream';
import type { RepositoryState } from '../../../protocol/control.ts';
import type { Kept } from '../../bus/bus.ts';
import type { SandboxPolicy, WorkspaceConfig } from '../../config/loop.ts';
import type { Repository } from './repository/repository.ts';
import type { Tree, TreeStore } from './store/trees.ts';

export type { Tree };

/** A task that is starting relies on blobs that no journal names yet, so a sweep must spare those younger than this. */
export const BLOB_GRACE_MS = 3_600_000;

export type FileAccess = 'read' | 'write' | 'delete';

export interface ResolvedPath {
  /** Relative to the workspace, with links resolved. */
  path: string;
  /** Where it is, or would be, on this machine. */
  file: string;
  isShared: boolean;
}

/**
 * Decides what a command sees and leaves. `work` has its assignment's scratch, and the build cache of the task's workers.
 * A `check` has no scratch, and the cache of the task's checks. `hidden` is a check of which nothing at all is kept.
 */
export type Purpose = 'work' | 'check' | 'hidden';

/** Where a checkout's files come from. */
export interface Origin {
  /** Build caches are a task's own. Without a task, checks of `base` leave theirs for later tasks to start from. */
  task?: string;
  /** The user's own files, before any role changed them. Only what is made from these is shared between tasks. */
  base?: Tree;
  /** Where the repository stood when those were read. Default: where it stands now. */
  head?: Pick<RepositoryState, 'commit' | 'branch'>;
}

export interface RunningProcess {
  pid: number;
  stdin: Writable;
  stdout: Readable;
}

export interface Command {
  argv: string[];
  /** Default: `work`. */
  purpose?: Purpose;
  policy: SandboxPolicy;
  /** The loop's environment, of which the command sees only what the policy names. */
  env: Readonly<Record<string, string | undefined>>;
  /** Set whatever the policy says. One too long for a variable is put in a file, which `<NAME>_FILE` names. */
  variables?: Record<string, string>;
  stdin?: string;
  /** A folder whose files are put over the task's. Only for a `hidden` command, after which they are gone. */
  overlay?: string;
  /** A folder of the caller's to which it may write, whatever its purpose. */
  outbox?: string;
  /** Past this, only the start and the end of standard output are kept. By default, enough for the largest answer. */
  stdoutBytes?: number;
  /** For a program that is talked to. Its input then stays open, and its output is not kept. */
  onSpawn?(process: RunningProcess): void;
  /** A folder to be its home, in place of an empty one. */
  home?: string;
  /** A port of this machine's loopback to leave open, where the sandbox has no loopback of its own. */
  port?: number;
  /** Aborting ends the command and all that it started. */
  signal: AbortSignal;
}

export type Preparation = Pick<Command, 'purpose' | 'env' | 'signal'>;

export interface CommandResult {
  /** Null if a signal ended it. */
  code: number | null;
  stdout: string;
  stderr: string;
  /** The limit that it passed, as the rest of a sentence. */
  killedBecause?: string;
}

/** A private folder that holds one tree. */
export interface Checkout {
  /** Once this has been read, any file may have changed, so a rollback has to look at them all. */
  readonly folder: string;
  /** The files as of the last commit, sorted. */
  paths(): string[];
  /** Where a role's path leads. Rejects with a `RefusedError` if that is outside the folder, or closed to this access. */
  locate(path: string, access: FileAccess): Promise<ResolvedPath>;
  /** Runs `setup` if it is due. `exec` does so too: call this first to keep that time out of a command's own limit. */
  prepare(command: Preparation): Promise<void>;
  /** Runs a command in the folder, inside the sandbox. Rejects with a `RefusedError` if there is none. */
  exec(command: Command): Promise<CommandResult>;
  /**
   * Records the folder as a tree, with its content on the bus. Changes to protected files are undone and named.
   * With `paths`, only those can have changed, and the cost does not grow with the workspace.
   * Rejects with a `RefusedError` if a file would gain the marker of a redacted secret.
   */
  commit(paths?: string[]): Promise<{ tree: Tree; reverted: string[] }>;
  /** Like `commit`, but it changes nothing in the folder and waits for no command. One that runs must be paused. */
  peek(): Promise<Tree>;
  /** Throws away all changes since the last commit, except scratch. */
  rollback(): Promise<void>;
  release(): Promise<void>;
}

/** What to commit: the difference between two trees, or some paths as a tree has them. */
export type CommitContent = { from: Tree; to: Tree } | { paths: string[]; to: Tree };

export interface Workspaces {
  readonly trees: TreeStore;
  readonly isSandboxed: boolean;
  /** The folder in which this machine keeps the results of checks on untouched files. */
  readonly baselines: string;

  /** Reads the user's folder, and puts it on the bus. Rejects with a `UsageError` past a limit. */
  snapshot(config: WorkspaceConfig): Promise<Tree>;
  /** `config` is this machine's, and its folder may hold nothing but shared dependencies, or not exist. */
  checkout(tree: Tree, config: WorkspaceConfig, origin?: Origin): Promise<Checkout>;
  /** Three-way, in the given order. A tree that conflicts with those before it is left out whole, and named. */
  merge(base: Tree, trees: Tree[]): Promise<{ tree: Tree; conflicts: { index: number; paths: string[] }[] }>;
  changedFiles(from: Tree, to: Tree): Promise<string[]>;
  /** A patch that `git apply` takes. Binary content is included only if asked for. `prefix` goes before each path. */
  diff(from: Tree, to: Tree, options?: { binary?: boolean; prefix?: string }): Promise<Buffer>;
  /**
   * Brings the change into a folder: three-way, and all or nothing. Returns the paths that it changed: none if
   * the change is already there. Rejects with a `RefusedError` on a conflict.
   */
  apply(from: Tree, to: Tree, folder: string, options?: { dryRun: boolean }): Promise<string[]>;
  /** Where the git repository around the user's folder stands, if there is one. */
  repositoryState(config: WorkspaceConfig): Promise<RepositoryState | undefined>;
  /** Makes a commit on `parent`, and moves no branch. Gives `parent` if there is nothing to commit. */
  commit(
    repository: Repository,
    parent: string | null,
    content: CommitContent,
    message: string,
  ): Promise<string | null>;

  /** The hashes of the bus's blobs that hold these trees. */
  blobsOf(trees: Tree[]): Promise<Set<string>>;
  /** Deletes this machine's copies of the blobs last stored before `before` that are not in `keep`. */
  sweep(before: number, keep: Kept): Promise<void>;
  close(): Promise<void>;
}
