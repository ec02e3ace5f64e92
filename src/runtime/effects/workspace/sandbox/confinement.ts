/** What a sandbox is asked to do. */
import type { SandboxPolicy } from '../../../config/loop.ts';
import type { Copy } from '../copy/copy.ts';
import { parentsOf } from '../paths.ts';
import { MODE } from '../store/trees.ts';

export interface Confinement {
  copy: Copy;
  policy: SandboxPolicy;
  /** Visible, and read-only, beside what the policy names. */
  readable: string[];
  /** The data folder, with links resolved. */
  data: string;
  /** An empty folder that goes when the command ends. */
  scratch: string;
}

export interface Sandbox {
  /** Said when it does not work. */
  advice: string;
  /** Exits 0 if it works. */
  probe: string[];
  /** Gives what goes before the command's own words, and the variables that describe its surroundings. */
  enter(
    confinement: Confinement,
  ): Promise<{ prefix: string[]; variables: Record<string, string>; leave?(): Promise<void> }>;
}

const MOST_PROTECTED = 200;

/**
 * The protected files to make read-only, or their folders if there are many: each costs time at every start.
 * What this leaves out is still undone when the changes are recorded.
 */
export function protectedPaths({ files, source: { rules } }: Copy): string[] {
  const plain = [...files].filter(
    ([path, { mode }]) => mode !== MODE.link && path.isWellFormed() && rules.protects(path),
  );
  const paths = plain.map(([path]) => path);
  if (paths.length <= MOST_PROTECTED) return paths;
  return [...new Set(paths.map((path) => parentsOf(path).find(rules.matchesProtect) ?? path))].slice(0, MOST_PROTECTED);
}
