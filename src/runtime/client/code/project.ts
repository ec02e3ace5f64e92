/** One folder of the user's repository, as the stacks read it. Nothing in it is run. */
import { accessSync, constants, existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { delimiter, join, posix } from 'node:path';
import { readText } from '../../config/text-file.ts';
import { pathInside } from '../../effects/workspace/paths.ts';

/** What git says of the whole repository; `tracked` has the new files too. Paths start at its root, and an ignored folder's ends in `/`. */
export interface RepositoryFiles {
  root: string;
  tracked: string[];
  ignored: string[];
}

export class Project {
  /** `path` leads from the repository's root to the folder, and is `.` for the root. */
  constructor(
    readonly files: RepositoryFiles,
    readonly path: string,
  ) {}

  /** From the repository's root. */
  pathOf(name: string): string {
    return posix.join(this.path, name);
  }

  has(...names: string[]): boolean {
    return names.some((name) => existsSync(join(this.files.root, this.path, name)));
  }

  names(): string[] {
    return readdirSync(join(this.files.root, this.path)).sort();
  }

  /** Empty if there is no such file, or if it is a link that leads out of the repository. */
  text(name: string): string {
    const file = join(this.files.root, this.path, name);
    const isOwn =
      statSync(file, { throwIfNoEntry: false })?.isFile() && pathInside(this.files.root, realpathSync(file));
    return isOwn ? readText(file) : '';
  }

  /** This folder, then each above it. */
  upwards(): Project[] {
    return this.path === '.' ? [this] : [this, ...new Project(this.files, posix.dirname(this.path)).upwards()];
  }

  /** The folders at or below this one in which git tracks a file of this name. */
  foldersWith(name: string): Project[] {
    const prefix = this.path === '.' ? '' : `${this.path}/`;
    return this.files.tracked
      .filter((path) => path.startsWith(prefix) && posix.basename(path) === name)
      .map((path) => new Project(this.files, posix.dirname(path)));
  }

  /** A line of shell that runs the command in this folder, from the repository's root. */
  command(line: string): string {
    return this.path === '.' ? line : `(cd ${shellWord(`./${this.path}`)} && ${line})`;
  }
}

export const shellWord = (word: string): string =>
  /^[\w./@:=+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

export function isOnPath(program: string): boolean {
  return (process.env.PATH ?? '').split(delimiter).some((folder) => {
    try {
      accessSync(join(folder, program), constants.X_OK);
      return true;
    } catch {
      return false;
    }
  });
}
