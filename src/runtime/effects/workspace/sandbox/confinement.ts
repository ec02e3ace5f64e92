/** The interface that the sandbox of each operating system implements. */
import type { SandboxPolicy } from '../../../config/loop.ts';
import type { WorkingCopy } from '../copy/copy.ts';
import { parentsOf } from '../paths.ts';
import { GIT_MODE } from '../store/trees.ts';

/** Shows a file or folder of this machine at a path of the sandbox. */
export interface ExtraMount {
  at: string;
  from: string;
  isWritable?: boolean;
}

/** What a command gets beside its policy. */
export interface Extras {
  mounts: ExtraMount[];
  variables: Record<string, string>;
}

export interface SandboxRequest {
  copy: WorkingCopy;
  policy: SandboxPolicy;
  /** Visible, and read-only, beside what the policy names. */
  readable: string[];
  mounts: ExtraMount[];
  /** Ports of this machine's loopback to leave open, where a sandbox has none of its own. */
  ports?: number[];
  /** The command's home folder, in place of an empty one. */
  home?: string;
  /** The data folder, with links resolved. */
  data: string;
  /** An empty folder that goes when the command ends. */
  scratch: string;
}

export interface Sandbox {
  /** What to tell the user when the probe fails, given what it printed. */
  advice(stderr: string): string;
  /** Exits 0 if it works. */
  probe: string[];
  /** Returns the arguments to put before the command, the variables to set, and any cleanup to run after it. */
  enter(
    request: SandboxRequest,
  ): Promise<{ prefix: string[]; variables: Record<string, string>; leave?(): Promise<void> }>;
}

const MAX_MOUNTS = 200;

/**
 * The protected files to make read-only, or their folders if there are many: each costs time at every start.
 * What this leaves out is still undone when the changes are recorded.
 */
export function protectedPaths({ files, index, source: { rules } }: WorkingCopy): string[] {
  const paths = index
    .select(rules.protects)
    .filter((path) => files.get(path)?.mode !== GIT_MODE.link && path.isWellFormed());
  if (paths.length <= MAX_MOUNTS) return paths;
  return [...new Set(paths.map((path) => parentsOf(path).find(rules.matchesProtect) ?? path))].slice(0, MAX_MOUNTS);
}
