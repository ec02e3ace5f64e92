/** Fails unless the report on standard input cites a page, and every page that it cites was fetched in this task. */
import { text } from 'node:stream/consumers';

const CODE_BLOCK = /^```[\s\S]*?^```/gm;
/** Round brackets belong to an address only in pairs, as in Wikipedia's. */
const ADDRESS = /https?:\/\/(?:[^\s<>()[\]"`，。；（）]|\([^\s()]*\))+/gi;

/** A fragment or a last slash does not make it another page. */
function page(address) {
  if (!URL.canParse(address)) return address;
  const { origin, pathname, search } = new URL(address);
  return origin + pathname.replace(/\/$/, '') + search;
}

const fetched = new Set((process.env.LOOP_FETCHED_URLS ?? '').split('\n').filter(Boolean).map(page));
const prose = (await text(process.stdin)).replace(CODE_BLOCK, '');
const cited = new Set(prose.match(ADDRESS));
const wasFetched = (address) => [address, address.replace(/[.,;:!?*_']+$/, '')].some((form) => fetched.has(page(form)));

const problems = [...cited].filter((address) => !wasFetched(address)).map((address) => `Never fetched: ${address}`);
if (cited.size === 0) problems.push('The report cites no page.');
if (problems.length > 0) {
  console.error([...problems, 'Cite only these pages:', ...fetched].join('\n'));
  process.exitCode = 1;
}
