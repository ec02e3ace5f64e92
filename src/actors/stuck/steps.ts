/** Notices when an agent's tool calls have stopped bringing anything new. */
import type { ToolResult } from '../../protocol/steps.ts';
import { asText } from '../../protocol/text.ts';
import { type CallFingerprint, fingerprintOf, isRewording, isSame } from './call.ts';
import { hash, MAX_DENOISED_CHARS, withoutNoise } from './fingerprint.ts';

export interface Step {
  tool: string;
  args: unknown;
  result: ToolResult;
  /** Repeating this tool is waiting, not being stuck. */
  polls?: boolean | undefined;
  /** After a new change to the files, looking at everything again is fair. */
  changedFiles?: boolean | undefined;
}

interface StepFingerprint extends CallFingerprint {
  /** The tool and its result. */
  readonly answer: number;
  readonly failed: boolean;
  readonly wrote: boolean;
}

export interface StepHistory {
  readonly recent: readonly StepFingerprint[];
  /** The tools of the latest steps in a row that brought nothing new. */
  readonly stale: readonly string[];
}

interface StuckCheck {
  watch: StepHistory;
  /** The step brought something that no recent step did. */
  novel: boolean;
  /** The evidence, in plain words. */
  stuck: string | undefined;
}

export const NO_STEPS: StepHistory = { recent: [], stale: [] };

const STALE_STEPS = 3;
/** A call that comes this often is suspect even with new steps in between. */
const SUSPECT_REPEATS = 4;

/** The thresholds by which a step counts as bringing something new. */
export const NOVELTY = {
  /** How many steps are remembered, and so the longest cycle that is seen. */
  window: 24,
  /** Many tools report a failure or a miss as an ordinary result. These are looked for in its opening characters. */
  saysFailed: /\b(?:Error|Failure): \w|^Invalid\b/,
  saysEmpty: /^(?:\[\]|\{\})?$|\b(?:no (?:more )?(?:results|matches)|not (?:found|find)|nothing found)\b/i,
  opening: 200,
  /** More distinct words than this make a document, not a query, and any change to a document is new work. */
  maxWords: 24,
  /** The share of their words that two wordings of one request have in common. */
  minOverlap: 0.5,
  /** A failure that has come this often is no news, however different the call. */
  sameFailures: 2,
};
export type Novelty = typeof NOVELTY;

/** Takes in one finished call. The watch that is passed in is not changed. */
export function detectStuckStep(watch: StepHistory, step: Step, novelty = NOVELTY): StuckCheck {
  const text = asText(step.result.data ?? '');
  const opening = text.slice(0, novelty.opening);
  const failed = step.result.status === 'error' || novelty.saysFailed.test(opening);
  const wrote = step.changedFiles === true;
  const trace = {
    answer: resultHashOf(step, text, failed),
    failed,
    wrote,
    ...fingerprintOf(step.args, novelty.maxWords),
  };

  const fruitless = failed || novelty.saysEmpty.test(opening);
  const alike = watch.recent.filter((old) => old.answer === trace.answer);
  const novel =
    !(failed && alike.length >= novelty.sameFailures) &&
    !alike.some((old) => isRewording(old, trace, fruitless, novelty.minOverlap));
  const kept = novel && wrote ? watch.recent.filter((old) => old.failed || old.wrote) : watch.recent;
  const next = {
    recent: [...kept, trace].slice(-novelty.window),
    stale: novel || step.polls ? [] : [...watch.stale, step.tool].slice(-STALE_STEPS),
  };
  return { watch: next, novel, stuck: next.stale.length === 0 ? undefined : describeRepeats(next, trace, step.tool) };
}

/** Timings are noise in a failure or a log. In a short answer they may be the news, as a clock's is. */
function resultHashOf({ tool, result }: Step, text: string, failed: boolean): number {
  const whole = `${result.error_message ?? ''} ${text}`;
  const images = result.images?.map((image) => image.hash).join() ?? '';
  const noisy = whole.length <= MAX_DENOISED_CHARS && (failed || /\n|\\n/.test(text));
  return hash(`${tool} ${result.status} ${noisy ? withoutNoise(whole) : whole}${images}`);
}

function describeRepeats({ recent, stale }: StepHistory, trace: StepFingerprint, tool: string): string | undefined {
  const isRepeat = (old: StepFingerprint) => old.answer === trace.answer && isSame(old, trace);
  const times = recent.filter(isRepeat).length;
  const nothingNewSinceLastTime = recent.slice(-stale.length, -1).some(isRepeat);
  if ((times >= 3 && nothingNewSinceLastTime) || (times >= SUSPECT_REPEATS && stale.length >= 2)) {
    return `${tool} was called ${times} times with the same arguments, and gave the same result`;
  }
  if (trace.failed && times >= SUSPECT_REPEATS) {
    return `${tool} failed in the same way ${times} times, whatever was done in between`;
  }
  if (stale.length >= STALE_STEPS) {
    return `the last ${STALE_STEPS} calls (${stale.join(', ')}) repeated earlier ones, and brought nothing new`;
  }
  return undefined;
}
