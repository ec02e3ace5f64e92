/** What a row of the table of stacks says. */
import type { ReporterName } from '../../../protocol/loop-file-roles.ts';
import type { Project } from './project.ts';

/** Each command is a line of shell that starts at the repository's root. */
export interface Recipe {
  test?: string;
  lint?: string;
  /** Installs the dependencies. Absent if those in the user's folder serve. */
  setup?: string;
  /** Folders of dependencies, from the repository's root, beside those that are always shared. */
  share?: string[];
  /** Folders of dependencies outside the repository. */
  read?: string[];
}

export interface Stack {
  name: string;
  /** Stacks of one language exclude each other: the first that fits is taken. */
  language: string;
  /** How its tests are made to report. */
  reporter?: ReporterName;
  fits(project: Project): boolean;
  recipe(project: Project): Recipe;
}
