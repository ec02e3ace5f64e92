/** Fetches one page as text. Every connection, redirects included, is checked on the address that it really goes to. */
import { lookup } from 'node:dns/promises';
import { MIMEType } from 'node:util';
import { decodeBuffer } from 'encoding-sniffer';
import { Agent, fetch, type Response } from 'undici';
import { failed, type ToolResult } from '../../../../protocol/steps.ts';
import { hostOf, mayConnect, portOf } from '../../../common/addresses.ts';
import { MAX_BODY_BYTES, readBody } from './body.ts';
import { htmlToText } from './readable.ts';

const MAX_REDIRECTS = 10;
const REDIRECT_STATUSES = new Set([301, 302, 303, 307, 308]);
const HEADERS = { 'user-agent': 'loopwright', accept: 'text/html, text/*;q=0.9, application/json;q=0.9, */*;q=0.1' };
const TEXT_TYPE = /^text\/|[/+](json|x-ndjson|xml|yaml|x-yaml|javascript)$/;

/** Resolves the host once, and can reach only the addresses that passed: a second answer from DNS changes nothing. */
async function guardedAgent(url: URL, allow: string[]): Promise<Agent> {
  if (url.protocol !== 'http:' && url.protocol !== 'https:')
    throw new Error(`Only http and https URLs can be fetched, not ${url.protocol}`);
  const found = await lookup(hostOf(url), { all: true });
  const addresses = found.filter(({ address }) => mayConnect(url, address, allow));
  if (addresses.length === 0) {
    throw new Error(
      `${url.host} is a private or local address, so it was refused. ` +
        `The loop's owner can permit it by adding "${url.hostname}:${portOf(url)}" to fetch.allow.`,
    );
  }
  // With `autoSelectFamily`, Node always asks for the whole list.
  return new Agent({ connect: { autoSelectFamily: true, lookup: (_host, _options, done) => done(null, addresses) } });
}

async function readPage(url: URL, response: Response, signal: AbortSignal): Promise<ToolResult> {
  if (!response.ok) return failed(`${url} answered ${response.status} ${response.statusText}`.trim());
  const type = new MIMEType(response.headers.get('content-type')?.split(',')[0] || 'text/plain');
  if (!TEXT_TYPE.test(type.essence)) return failed(`${url} is ${type.essence}, which cannot be read as text.`);
  const { bytes, cut } = await readBody(response.body);
  const source = decodeBuffer(bytes, {
    transportLayerEncodingLabel: type.params.get('charset') ?? undefined,
    defaultEncoding: 'utf-8',
  });
  const text = type.subtype.includes('html') ? await htmlToText(source, signal) : source;
  const marker = cut ? `… [cut: only the first ${MAX_BODY_BYTES} bytes were read]` : '';
  return { status: cut ? 'partial' : 'success', data: { url: url.href, text: text + marker }, error_message: null };
}

export async function fetchPage(start: string, allow: string[], signal: AbortSignal): Promise<ToolResult> {
  if (!URL.canParse(start)) return failed(`"${start}" is not a URL. Give it in full, starting with https://`);
  let url = new URL(start);
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects += 1) {
    const dispatcher = await guardedAgent(url, allow);
    try {
      const response = await fetch(url, { dispatcher, signal, headers: HEADERS, redirect: 'manual' });
      const location = REDIRECT_STATUSES.has(response.status) && response.headers.get('location');
      if (!location) return await readPage(url, response, signal);
      // Headers arrive as one character a byte, and servers write paths in UTF-8.
      url = new URL(Buffer.from(location, 'latin1').toString(), url);
    } finally {
      await dispatcher.destroy();
    }
  }
  return failed(`${start} redirects more than ${MAX_REDIRECTS} times.`);
}
