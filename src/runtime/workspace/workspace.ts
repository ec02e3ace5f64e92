/** Tasks' files: git trees that any machine can rebuild from the bus, and private folders to work in. */
import type { SandboxPolicy, WorkspaceConfig } from '../loop/loop.ts';

/** A git tree's id. Whoever is handed one can fetch its content from the bus. */
export type Tree = string;

export interface Command {
  argv: string[];
  policy: SandboxPolicy;
  /** The loop's environment, of which the command sees only what the policy names. */
  env: Readonly<Record<string, string | undefined>>;
  /** Set whatever the policy says. */
  variables?: Record<string, string>;
  stdin?: string;
  /** Aborting ends the command and all that it started. */
  signal: AbortSignal;
}

export interface Exit {
  /** Null if a signal ended it. */
  code: number | null;
  stdout: string;
  stderr: string;
}

/** A private folder that holds one tree. */
export interface Checkout {
  readonly folder: string;
  /** Runs a command in the folder, inside the sandbox. */
  exec(command: Command): Promise<Exit>;
  /**
   * Records the folder as a tree, with its content on the bus. Changes to protected files are undone and named.
   * With `paths`, only those can have changed, and the cost does not grow with the workspace.
   */
  commit(paths?: string[]): Promise<{ tree: Tree; reverted: string[] }>;
  /** Throws away all changes since the last commit. */
  rollback(): Promise<void>;
  release(): Promise<void>;
}

export interface Workspaces {
  /** Reads the user's folder, and puts it on the bus. Rejects with a `UsageError` past a limit. */
  snapshot(config: WorkspaceConfig): Promise<Tree>;
  /** `config` is this machine's, and its folder may hold nothing but shared dependencies, or not exist. */
  checkout(tree: Tree, config: WorkspaceConfig): Promise<Checkout>;
  /** Three-way, in the given order. A tree that conflicts with those before it is left out whole, and named. */
  merge(base: Tree, trees: Tree[]): Promise<{ tree: Tree; conflicts: { index: number; paths: string[] }[] }>;
  changedFiles(from: Tree, to: Tree): Promise<string[]>;
  /** A patch that `git apply` takes. Binary content is included only if asked for. */
  diff(from: Tree, to: Tree, options?: { binary?: boolean }): Promise<Buffer>;
  /** Brings the change into a folder: three-way, and all or nothing. Rejects with a `RefusedError` on a conflict. */
  apply(from: Tree, to: Tree, folder: string): Promise<string[]>;
  listFiles(tree: Tree): Promise<string[]>;
  readFile(tree: Tree, path: string): Promise<Buffer | undefined>;
  /** The hashes of the bus's blobs that hold these trees. */
  blobsOf(trees: Tree[]): Promise<Set<string>>;
  close(): Promise<void>;
}
