/** Tells ordinary words and placeholders, which turn up in any text, from values that could keep a secret. */

/** A longer run of letters is a passphrase. */
const MAX_WORD_LETTERS = 15;
const MAX_PHRASE_WORDS = 4;

const SYLLABLE_START = '[bcfgps]l|[bcdfgpt]r|[cgpstw]h|s[ckmnptw]|s[cpt]r|[ct]hr|s?qu|sch|spl|[dt]w|[b-df-hj-npr-tv-z]';
const SYLLABLE_END =
  'ck|ght|[cst]h|[lnr][cdfgkmnt]|[lmrs]p|[cfpsx]t|[lnrt]ch|(?:n|ng)?thm?|mb|gn|sk|sm|ff|ll|[bcdfgk-npr-twxz]';
/** Syllables as English builds them. Few random strings of letters fit. */
const PRONOUNCEABLE = new RegExp(`^(?:(?:${SYLLABLE_START})?[aeiouy]{1,3}(?:${SYLLABLE_END})?s?)+$`);
const UNPRONOUNCEABLE_NAMES =
  /^(postgresql|mysql|mssql|sqlite|graphql|openssl|rabbitmq|(mongo|maria|influx|dynamo)db|https?)$/;
/** `supersecret` and `db-password` are no words that a project would use for anything else. */
const CONTAINS_SECRET_WORD = /.(secret|passw|token)|(secret|password|token)(?!s?$)/i;

/** What the guides of local model servers tell their users to give as the key. */
const PLACEHOLDER_KEY =
  /^(sk-)?(lm-?studio|(not?|no-(api-)?key)-?(needed|required|used|set)|no-api-key|(dummy|fake|empty|local|ollama|unused)(-api)?-?key|placeholder|anything|whatever|localhost|llama[.-]?cpp|not-a-real-key|x+)$/;

export function isPlaceholderKey(value: string): boolean {
  return PLACEHOLDER_KEY.test(value.toLowerCase().replace(/[_ ]/g, '-'));
}

/** One word, such as `postgres`, `Development` or `changeme`. */
export function isOrdinaryWord(value: string): boolean {
  if (value.length > MAX_WORD_LETTERS || !/^([A-Z]?[a-z]+|[A-Z]+)$/.test(value)) return false;
  const word = value.toLowerCase();
  return !CONTAINS_SECRET_WORD.test(word) && (PRONOUNCEABLE.test(word) || UNPRONOUNCEABLE_NAMES.test(word));
}

/** A few words and short numbers, such as `created_at`, `userName` or `http://localhost:3000`. */
export function isOrdinaryPhrase(value: string): boolean {
  const parts = value.split(/[-_.:/ ]+|(?<=[a-z])(?=[A-Z][a-z])/).filter(Boolean);
  return parts.length <= MAX_PHRASE_WORDS && parts.every((part) => isOrdinaryWord(part) || /^\d{1,4}$/.test(part));
}
