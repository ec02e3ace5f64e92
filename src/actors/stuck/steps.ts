/** Notices when an agent's tool calls have stopped bringing anything new. */
import type { ToolResult } from '../../protocol/steps.ts';
import { asText } from '../../protocol/text.ts';
import { CLOSE_READING, hash, withoutNoise } from './fingerprint.ts';
import { isSame, type Request, requestOf, rewords } from './request.ts';

export interface Step {
  tool: string;
  args: unknown;
  result: ToolResult;
  /** Repeating this tool is waiting, not being stuck. */
  polls?: boolean | undefined;
  /** After a new change to the files, looking at everything again is fair. */
  changedFiles?: boolean | undefined;
}

interface Trace extends Request {
  /** The tool and its result. */
  readonly answer: number;
  readonly failed: boolean;
  readonly wrote: boolean;
}

export interface StepWatch {
  readonly recent: readonly Trace[];
  /** The tools of the latest steps in a row that brought nothing new. */
  readonly stale: readonly string[];
}

export interface StepReading {
  watch: StepWatch;
  /** The step brought something that no recent step did. */
  novel: boolean;
  /** The evidence, in plain words. */
  stuck: string | undefined;
}

export const NO_STEPS: StepWatch = { recent: [], stale: [] };

/** How many steps are remembered, and so the longest cycle that is seen. */
const WINDOW = 24;
const STALE_STEPS = 3;
/** A call that comes this often is suspect even with new steps in between. */
const OFTEN = 4;

/** Many tools report a failure or a miss as an ordinary result. These are looked for in its opening. */
const SAYS_FAILED = /\b(?:Error|Failure): \w|^Invalid\b/;
const SAYS_EMPTY = /^(?:\[\]|\{\})?$|\b(?:no (?:more )?(?:results|matches)|not (?:found|find)|nothing found)\b/i;
const OPENING = 200;

/** More distinct words than this make a document, not a query, and any change to a document is new work. */
const MAX_WORDS = 24;
/** The share of their words that two wordings of one request have in common. */
const MIN_OVERLAP = 0.5;
/** A failure that has come this often is no news, however different the call. */
const SAME_FAILURES = 2;

/** The thresholds by which a step counts as bringing something new. */
export const NOVELTY = {
  window: WINDOW,
  opening: OPENING,
  saysFailed: SAYS_FAILED,
  saysEmpty: SAYS_EMPTY,
  maxWords: MAX_WORDS,
  minOverlap: MIN_OVERLAP,
  sameFailures: SAME_FAILURES,
};
export type Novelty = typeof NOVELTY;

/** Takes in one finished call. The watch that is passed in is not changed. */
export function watchStep(watch: StepWatch, step: Step, novelty = NOVELTY): StepReading {
  const text = asText(step.result.data ?? '');
  const opening = text.slice(0, novelty.opening);
  const failed = step.result.status === 'error' || novelty.saysFailed.test(opening);
  const wrote = step.changedFiles === true;
  const trace = { ...requestOf(step.args, novelty.maxWords), answer: answerOf(step, text, failed), failed, wrote };

  const fruitless = failed || novelty.saysEmpty.test(opening);
  const alike = watch.recent.filter((old) => old.answer === trace.answer);
  const novel =
    !(failed && alike.length >= novelty.sameFailures) &&
    !alike.some((old) => rewords(old, trace, fruitless, novelty.minOverlap));
  const kept = novel && wrote ? watch.recent.filter((old) => old.failed || old.wrote) : watch.recent;
  const next = {
    recent: [...kept, trace].slice(-novelty.window),
    stale: novel || step.polls ? [] : [...watch.stale, step.tool].slice(-STALE_STEPS),
  };
  return { watch: next, novel, stuck: next.stale.length === 0 ? undefined : evidence(next, trace, step.tool) };
}

/** Timings are noise in a failure or a log. In a short answer they may be the news, as a clock's is. */
function answerOf({ tool, result }: Step, text: string, failed: boolean): number {
  const whole = `${result.error_message ?? ''} ${text}`;
  const noisy = whole.length <= CLOSE_READING && (failed || /\n|\\n/.test(text));
  return hash(`${tool} ${result.status} ${noisy ? withoutNoise(whole) : whole}`);
}

function evidence({ recent, stale }: StepWatch, trace: Trace, tool: string): string | undefined {
  const isRepeat = (old: Trace) => old.answer === trace.answer && isSame(old, trace);
  const times = recent.filter(isRepeat).length;
  const nothingNewSinceLastTime = recent.slice(-stale.length, -1).some(isRepeat);
  if ((times >= 3 && nothingNewSinceLastTime) || (times >= OFTEN && stale.length >= 2)) {
    return `${tool} was called ${times} times with the same arguments, and gave the same result`;
  }
  if (trace.failed && times >= OFTEN) {
    return `${tool} failed in the same way ${times} times, whatever was done in between`;
  }
  if (stale.length >= STALE_STEPS) {
    return `the last ${STALE_STEPS} calls (${stale.join(', ')}) repeated earlier ones, and brought nothing new`;
  }
  return undefined;
}
