/** Where `code` keeps the loop of each of its tasks. */
import { resolve } from 'node:path';
import { encodeToken } from '../../../protocol/subjects.ts';
import { checkId } from '../../common/arguments.ts';
import { sha256 } from '../../common/hash.ts';
import type { Core } from '../../core/core.ts';

const NAME_CHARS = 200;

export function savedFileOf({ data }: Core, id: string): string {
  const token = encodeToken(checkId(id));
  const name = token.length > NAME_CHARS ? sha256(id) : token;
  return resolve(data, 'loops', `${name}.yaml`);
}
