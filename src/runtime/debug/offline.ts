/** The library's `replay`, for a test that has an export and no runtime. Its code is loaded at the first call. */
import type { Loop } from '../config/loop.ts';
import type { TaskExport } from './export.ts';
import type { Replay } from './replay.ts';

/** An export's path or URL, or the export itself. */
export interface ReplaySource {
  from: string | URL | TaskExport;
}

/** Replays an export under a loop. It opens no bus, and needs no key, server or sandbox. */
export async function replay(loop: Loop, source: ReplaySource): Promise<Replay> {
  const [{ replayRecord }, { readExport }] = await Promise.all([import('./replay.ts'), import('./export.ts')]);
  return replayRecord(loop, readExport(source?.from));
}
