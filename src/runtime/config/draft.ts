/** A loop on its way from what was written to what is run: what each part of the loader works from. */
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import type { LoopFile } from '../../protocol/loop-file.ts';
import type { FunctionRole, Loop, ModelFunction } from './loop.ts';
import type { Parameters } from './parameters.ts';
import type { Problems } from './problems.ts';
import type { Suspect } from './secret-values.ts';
import type { Tool } from './tool.ts';

/** The user's own code, by name. */
export interface Code {
  tools: Map<string, Tool>;
  roles: Map<string, FunctionRole['run']>;
  models: Map<string, ModelFunction>;
  /** By role, for those whose `output` is zod. */
  outputs: Map<string, Parameters>;
}

export interface Draft extends Pick<Loop, 'file' | 'folder' | 'env'> {
  written: LoopFile;
  /** Whether the file itself has the key, whatever its default is. */
  sets(...path: string[]): boolean;
  /** Model names as they were written, before `${VAR}` was filled in. */
  modelSpellings: unknown;
  /** Those found so far. */
  suspects: Suspect[];
  code: Code;
  problems: Problems;
}

export const noCode = (): Code => ({ tools: new Map(), roles: new Map(), models: new Map(), outputs: new Map() });

/** A path as a loop file means it: from its folder, or from `~`. Backslashes separate too. */
export function pathFrom(folder: string, path: string): string {
  return resolve(folder, path.replaceAll('\\', '/').replace(/^~(?=$|\/)/, homedir));
}
