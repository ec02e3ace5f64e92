/** The parsed but unchecked loop that every part of the loader reads. */
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import type { LoopFile } from '../../protocol/loop-file.ts';
import type { FunctionRole, Loop, ModelFunction } from './loop.ts';
import type { ArgumentSchema } from './parameters.ts';
import type { Problems } from './problems.ts';
import type { PossibleSecret } from './secret-values.ts';
import type { Tool } from './tool.ts';

/** The user's own code, by name. */
export interface UserCode {
  tools: Map<string, Tool>;
  roles: Map<string, FunctionRole['run']>;
  models: Map<string, ModelFunction>;
  /** By role, for those that are another loop. */
  loops: Map<string, Loop>;
  /** By role, for those whose `output` is zod. */
  outputs: Map<string, ArgumentSchema>;
  /** The loop's own `input` and `output`, if they are zod. */
  schemas: Loop['schemas'];
}

export interface Draft extends Pick<Loop, 'file' | 'folder' | 'env'> {
  written: LoopFile;
  /** Whether the file itself has the key, whatever its default is. */
  hasKey(...path: string[]): boolean;
  /** Model names as they were written, before `${VAR}` was filled in. */
  rawModels: unknown;
  /** The possible secrets found so far. */
  possibleSecrets: PossibleSecret[];
  code: UserCode;
  problems: Problems;
}

export const noUserCode = (): UserCode => ({
  tools: new Map(),
  roles: new Map(),
  models: new Map(),
  loops: new Map(),
  outputs: new Map(),
  schemas: {},
});

/** A path as a loop file means it: from its folder, or from `~`. Backslashes separate too. */
export function resolveUserPath(folder: string, path: string): string {
  return resolve(folder, path.replaceAll('\\', '/').replace(/^~(?=$|\/)/, homedir));
}
