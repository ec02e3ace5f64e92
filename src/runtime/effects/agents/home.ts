/** An agent's private home folder, and the archive of it from which any machine can load its conversation. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { z } from 'zod';
import { parseJson } from '../../../protocol/json.ts';
import type { Redactor } from '../../common/secrets.ts';
import { listFolder, readContent } from '../workspace/disk.ts';
import { lstatIfExists } from '../workspace/paths.ts';

const MAX_BYTES = 32 * 2 ** 20;
const CACHES = new Set(['.cache', '.npm']);

/** Each file's content in base64, by path. */
const Archive = z.record(
  z.string().refine((path) => !path.split('/').includes('..')),
  z.string(),
);

export function writeFiles(home: string, files: Record<string, string>, encoding: BufferEncoding = 'utf8'): void {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    writeFileSync(join(home, path), content, encoding);
  }
}

/** The plain files whose paths have one of these starts. Undefined if they are too large, or hold a secret. */
export function packHome(home: string, starts: string[], redactor: Redactor): Buffer | undefined {
  const files = new Map<string, string>();
  let bytes = 0;
  const paths = listFolder(home, '').filter((name) => !CACHES.has(name));
  for (const path of paths) {
    const stats = lstatIfExists(home, path);
    const isWanted = starts.some((start) => path.startsWith(start));
    if (stats?.isDirectory() && (isWanted || starts.some((start) => start.startsWith(`${path}/`))))
      for (const child of listFolder(home, path)) paths.push(child);
    if (!isWanted || !stats?.isFile()) continue;
    bytes += stats.size + path.length;
    if (bytes > MAX_BYTES) return undefined;
    const content = readContent(home, path, stats);
    const text = String(content);
    if (redactor.text(text) !== text) return undefined;
    files.set(path, content.toString('base64'));
  }
  return gzipSync(JSON.stringify(Object.fromEntries(files)));
}

export function unpackHome(home: string, archive: Uint8Array): void {
  const text = String(gunzipSync(archive, { maxOutputLength: 4 * MAX_BYTES }));
  writeFiles(home, Archive.parse(parseJson(text)), 'base64');
}
