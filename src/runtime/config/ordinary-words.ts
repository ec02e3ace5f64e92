/** Tells ordinary words and placeholders, which turn up in any text, from values that could keep a secret. */

/** A longer run of letters is a passphrase. */
const LONGEST_WORD = 15;
const MOST_WORDS = 4;

const ONSET = '[bcfgps]l|[bcdfgpt]r|[cgpstw]h|s[ckmnptw]|s[cpt]r|[ct]hr|s?qu|sch|spl|[dt]w|[b-df-hj-npr-tv-z]';
const CODA =
  'ck|ght|[cst]h|[lnr][cdfgkmnt]|[lmrs]p|[cfpsx]t|[lnrt]ch|(?:n|ng)?thm?|mb|gn|sk|sm|ff|ll|[bcdfgk-npr-twxz]';
/** Syllables as English builds them. Few random strings of letters fit. */
const PRONOUNCEABLE = new RegExp(`^(?:(?:${ONSET})?[aeiouy]{1,3}(?:${CODA})?s?)+$`);
const UNPRONOUNCEABLE_NAMES =
  /^(postgresql|mysql|mssql|sqlite|graphql|openssl|rabbitmq|(mongo|maria|influx|dynamo)db|https?)$/;
/** `supersecret` and `db-password` are no words that a project would use for anything else. */
const CALLS_ITSELF_SECRET = /.(secret|passw|token)|(secret|password|token)(?!s?$)/i;

/** What the guides of local model servers tell their users to give as the key. */
const PLACEHOLDER_KEY =
  /^(sk-)?(lm-?studio|(not?|no-(api-)?key)-?(needed|required|used|set)|no-api-key|(dummy|fake|empty|local|ollama|unused)(-api)?-?key|placeholder|anything|whatever|localhost|llama[.-]?cpp|not-a-real-key|x+)$/;

export function isPlaceholderKey(value: string): boolean {
  return PLACEHOLDER_KEY.test(value.toLowerCase().replace(/[_ ]/g, '-'));
}

/** One word, such as `postgres`, `Development` or `changeme`. */
export function isWord(value: string): boolean {
  if (value.length > LONGEST_WORD || !/^([A-Z]?[a-z]+|[A-Z]+)$/.test(value)) return false;
  const word = value.toLowerCase();
  return !CALLS_ITSELF_SECRET.test(word) && (PRONOUNCEABLE.test(word) || UNPRONOUNCEABLE_NAMES.test(word));
}

/** A few words and short numbers, such as `created_at`, `userName` or `http://localhost:3000`. */
export function isWords(value: string): boolean {
  const parts = value.split(/[-_.:/ ]+|(?<=[a-z])(?=[A-Z][a-z])/).filter(Boolean);
  return parts.length <= MOST_WORDS && parts.every((part) => isWord(part) || /^\d{1,4}$/.test(part));
}
