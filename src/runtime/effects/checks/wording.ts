/** What the guard tells a worker when it refuses work, and what it warns a reader of. */
import type { Guard } from '../../../protocol/evidence.ts';
import { nameFirst } from '../../common/lists.ts';
import type { lostTests } from './reports/tests.ts';

const SHOWN = 10;

export function listOf(names: readonly string[], isHidden = false): string {
  if (isHidden) return `${names.length} of the hidden tests`;
  return nameFirst(
    names.map((name) => JSON.stringify(name)),
    SHOWN,
  );
}

const FATES = { failed: 'fail', skipped: 'were skipped, or ended before they ran', missing: 'did not run' };

/** Empty if none is lost. */
export function describeLost(lost: ReturnType<typeof lostTests>, isHidden: boolean): string {
  const parts = (['failed', 'skipped', 'missing'] as const).filter((fate) => lost[fate].length > 0);
  return parts.map((fate) => `These ${FATES[fate]}: ${listOf(lost[fate], isHidden)}.`).join(' ');
}

const WHAT_TO_DO: Record<Guard['on_change'], string> = {
  ask: "Such a change needs a person's approval. Unless the goal needs it, undo it and mend the code.",
  fail: 'That is not allowed. Undo those changes, and mend the code.',
  allow: '',
};

export const REFUSALS = {
  unchanged: 'No file has changed, so there is no work to accept.',
  noReport: 'The check wrote a test report on the untouched files, and writes none now.',
  lostTests: (lost: string) =>
    `The check exits with 0, but every test that was there from the start must pass. ${lost}`,
  testChanges: (files: string[], why: string, { on_change }: Guard) =>
    `The work passes only with its own changes to tests, or to how they run, in ${listOf(files)}. ${why} ${WHAT_TO_DO[on_change]}`,
  installChanges: (files: string[], { on_change }: Guard) =>
    `The work changes what an install runs, in ${listOf(files)}, so no check was run. ${WHAT_TO_DO[on_change]}`,
};

export const WARNINGS = {
  unguarded: (files: string[]) =>
    `The work changed tests, or how they run, in ${listOf(files)}. Without a guard, nothing checked that it passes with the original ones.`,
  installChanges: (files: string[]) => `The work changed what an install runs, in ${listOf(files)}.`,
  allowed: (files: string[], why: string) =>
    `The work passes only with its own changes to tests, or to how they run, in ${listOf(files)}. ${why}`,
  dropped: (lost: string) =>
    `The original tests pass, but not all of them still run with the work's own test files. ${lost}`,
  newSkips: (names: string) =>
    `These did not load on the untouched files and are skipped now, so nothing shows that they pass: ${names}.`,
  knowsOfTests: (path: string, text: string) =>
    `The work adds ${JSON.stringify(text)} to ${JSON.stringify(path)}, which is not a test. Code that detects or alters its tests can fake a pass, so read it.`,
  flaky: (names: string) => `Flaky on the untouched files, and not held against the work: ${names}.`,
  noBaseline: (check: string) =>
    `The check "${check}" wrote no test report on the untouched files, so a test that no longer runs would not be noticed.`,
  unconfined: 'Commands ran without a sandbox, so a role could have read the hidden tests.',
};
