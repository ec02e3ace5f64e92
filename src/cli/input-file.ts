/** Reads a file of lines that a command is given. */
import { buffer } from 'node:stream/consumers';
import { readText } from '../runtime/config/text-file.ts';

/** `-` is standard input. */
export async function readInput(path: string): Promise<[bytes: Uint8Array, name: string]> {
  return path === '-' ? [await buffer(process.stdin), 'standard input'] : [Buffer.from(readText(path)), path];
}
