/** Keeps what a process knows of a large folder for the next process. It is only ever a shortcut, and may be lost. */
import { readFileSync } from 'node:fs';
import { uptime } from 'node:os';
import { writeWhole } from '../../common/files.ts';

/** From this many files, a folder is worth the shortcuts. */
export const LARGE_FOLDER_FILES = 1000;
const FORMAT = 1;
const BOOT_TOLERANCE_MS = 5000;

const bootTime = () => Date.now() - uptime() * 1000;

export function saveState(file: string, state: unknown): void {
  writeWhole(file, JSON.stringify({ format: FORMAT, bootedAt: bootTime(), state }));
}

/** Undefined after a restart of the machine, since the files that the state describes were never flushed. */
export function loadState<T>(file: string): T | undefined {
  try {
    const { format, bootedAt, state } = JSON.parse(readFileSync(file, 'utf8'));
    return format === FORMAT && Math.abs(bootedAt - bootTime()) < BOOT_TOLERANCE_MS ? state : undefined;
  } catch {
    return undefined;
  }
}
