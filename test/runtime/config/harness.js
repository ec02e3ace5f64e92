import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { UsageError } from '../../../src/protocol/errors.ts';
import { loadLoop } from '../../../src/runtime/config/load.ts';
import { tempFolder } from '../../support/runtime.js';

export const worker = (name = 'worker', rest = {}) => ({ name, model: 'large', ...rest });

/** `given` is the file's content, or its keys, with one role if they name none. */
export function load(given, { files = {}, at = 'team/loop.yaml', env = {}, lenient } = {}) {
  const isContent = typeof given === 'string' || Buffer.isBuffer(given);
  const content = isContent ? given : stringify({ roles: [worker()], ...given });
  const beside = Object.entries(files).map(([path, text]) => [join(dirname(at), path), text]);
  return loadLoop(join(tempFolder({ [at]: content, ...Object.fromEntries(beside) }), at), { env, lenient });
}

const withoutFolder = (line) => line.replace(/^\/\S*\//, '');

/** The lines of the error. */
export async function problemsOf(given, options) {
  const error = await load(given, options).catch((thrown) => thrown);
  if (!(error instanceof UsageError)) throw error instanceof Error ? error : new Error('the file was accepted');
  return error.message.split('\n').map(withoutFolder);
}

export const warningsOf = async (given, options) => (await load(given, options)).warnings.map(withoutFolder);
