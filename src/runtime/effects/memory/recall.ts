/**
 * Decides which matches deserve a place in a prompt. A search score only ranks, and word statistics mean nothing in a
 * scope of two entries, so relevance is judged for each entry alone.
 */
import type { Memory } from '../../../protocol/steps.ts';
import { byteLength, clip } from '../../../protocol/text.ts';
import { toMemory } from './records.ts';
import type { Match } from './search/rank.ts';
import { tokenize } from './search/terms.ts';

const MAX_PASSAGE_CHARS = 400;
const MAX_PASSAGES = 12;

/** About 1,000 tokens: UTF-8 bytes track tokens across scripts better than characters do. */
const RECALL_BUDGET_BYTES = 4_000;
const MAX_ENTRY_CHARS = 1_200;

/** An entry that is trusted less than this is no longer offered. */
const MIN_CONFIDENCE = 0.1;

/** Words that most goals and lessons have, so that sharing them shows nothing. */
const COMMON_WORDS = `add always answer check code create ensure error fail failure file find finding first fix function
  get give goal important lesson make need never new next one return round run set sure task test time try two use work write
  一个 需要 使用 必须 应该 可以 如何 怎么 什么 时候 任务 问题 进行 不要 之前 之后`;

/** An error code or a name from a program. "JavaScript" and "v2" are identifiers too, but tie no two texts together. */
const CODE_IDENTIFIER =
  /\b(?:\w+_\w+|[a-z]{2,}[A-Z]\w+|[A-Za-z]+-?\d{3,}\w*|E(?!RROR)[A-Z]{4,}|\w+(?:Error|Exception))\b/g;

interface RelevanceSignals {
  similarity: number | undefined;
  /** The topic words that the entry and a passage have in common, as a share of the shorter list. */
  overlap: number;
  /** The rarity of a code that the two have in common. */
  exact: number;
}

/** An entry is relevant if any of these holds. */
const RELEVANCE_RULES: ((signals: RelevanceSignals) => boolean)[] = [
  ({ similarity = 0 }) => similarity >= 0.38,
  ({ similarity = 0, overlap }) => similarity >= 0.25 && overlap > 0,
  ({ similarity = 0, overlap }) => similarity >= 0.15 && overlap >= 0.25,
  ({ similarity, overlap }) => similarity === undefined && overlap >= 0.15,
  ({ similarity = 1, exact }) => similarity >= 0.1 && exact >= 0.5,
  ({ overlap }) => overlap >= 0.75,
];

/** The looser rule that applies when a role calls the `recall` tool. */
const LOOSE_RELEVANCE_RULE = ({ similarity = 0, overlap, exact }: RelevanceSignals) =>
  similarity >= 0.2 || overlap > 0 || exact > 0;

/** Lines, with the long ones cut between sentences. */
function splitIntoPieces(query: string): string[] {
  const piece = new RegExp(
    `\\S(?:.{0,${MAX_PASSAGE_CHARS}}(?:$|[.!?](?=\\s)|[。！？])|.{0,${MAX_PASSAGE_CHARS}})`,
    'gmu',
  );
  return [...new Set(query.match(piece))];
}

/** One vector cannot stand for a long goal and its findings, so the first and the last pieces each get their own. */
export function choosePassages(query: string): string[] {
  const pieces = splitIntoPieces(query);
  // A heading or a closing bracket is close to too many things.
  const passages = pieces.filter((piece) => topicWords(piece).length >= 3);
  passages.splice(MAX_PASSAGES / 2, Math.max(0, passages.length - MAX_PASSAGES));
  return passages.length > 0 ? passages : [query];
}

export function chooseRecalled(query: string, matches: Match[], options: { limit: number; asked?: boolean }): Memory[] {
  const rules = options.asked ? [LOOSE_RELEVANCE_RULE] : RELEVANCE_RULES;
  const commonplace = new Set(tokenize(COMMON_WORDS).map(({ key }) => key));
  const topicsOf = (text: string) => new Set(topicWords(text).filter((key) => !commonplace.has(key)));
  const passages = splitIntoPieces(query).map(topicsOf);
  const whole = topicsOf(query);
  const codes = new Set(query.match(CODE_IDENTIFIER));
  const ranked = matches
    .flatMap(({ entry, similarity, exact: rarity }) => {
      const exact = entry.text.match(CODE_IDENTIFIER)?.some((code) => codes.has(code)) ? rarity : 0;
      const topics = topicsOf(entry.text);
      // One word is enough only if it is all that was asked for: a heading in a long query is not.
      const overlap = Math.max(...[whole, ...passages].map((asked) => topicOverlap(asked, topics, whole.size === 1)));
      const signals = { similarity, overlap, exact };
      if (entry.confidence < MIN_CONFIDENCE || !rules.some((holds) => holds(signals))) return [];
      const relevance = (similarity ?? overlap) + overlap / 2 + exact / 2;
      return { memory: toMemory(entry), rank: relevance * (0.5 + entry.confidence) };
    })
    .sort((a, b) => b.rank - a.rank);
  return withinBudget(ranked, options.limit);
}

/** A pair of characters stands for a word, unless one of them is a filler. */
function topicWords(text: string): string[] {
  const terms = tokenize(text);
  const fillers = new Set(terms.filter(({ kind }) => kind === 'filler').map(({ key }) => key));
  return terms
    .filter(({ kind, key }) => (kind === 'pair' ? ![...key].some((half) => fillers.has(half)) : kind !== 'character'))
    .filter(({ kind, key }) => kind !== 'filler' && !/^(?:.|\d\d)$/.test(key))
    .map(({ key }) => key);
}

/** A lone word in common is a hint, never enough by itself. */
function topicOverlap(asked: Set<string>, topics: Set<string>, oneIsEnough: boolean): number {
  const shared = [...topics].filter((key) => asked.has(key)).length;
  if (shared === 0) return 0;
  if (shared === 1 && !oneIsEnough) return 0.1;
  return shared / Math.min(asked.size, topics.size);
}

function withinBudget(ranked: { memory: Memory }[], limit: number): Memory[] {
  const chosen = new Map<string, Memory>();
  let left = RECALL_BUDGET_BYTES;
  for (const { memory } of ranked) {
    const text = clip(memory.text, MAX_ENTRY_CHARS);
    if (chosen.size === limit || chosen.has(text) || byteLength(text) > left) continue;
    chosen.set(text, { ...memory, text });
    left -= byteLength(text);
  }
  return [...chosen.values()];
}
