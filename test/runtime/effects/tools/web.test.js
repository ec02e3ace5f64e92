import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { mayConnect } from '../../../../src/runtime/common/addresses.ts';
import { open, serve } from './harness.js';

const page =
  (body, type = 'text/plain', headers = {}) =>
  (_request, response) =>
    response.writeHead(200, { 'content-type': type, ...headers }).end(body);
const redirect = (location) => (_request, response) => response.writeHead(302, { location }).end();

async function fetchUrl(url, allow, options) {
  return (await open({ listed: ['fetch_url'], fetch: { allow } })).call('fetch_url', { url }, options);
}

async function fetchFrom(handler, options) {
  const { url, host } = await serve(handler);
  return fetchUrl(url, [host], options);
}

describe('the address table, with no connection made', () => {
  const url = new URL('http://wiki.example/');

  it.each(
    `0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 127.9.9.9 169.254.1.1 172.16.0.1 172.31.255.255 192.168.1.1 198.18.0.1
     224.0.0.1 255.255.255.255 :: ::1 ::7f00:1 ::ffff:10.0.0.1 ::ffff:7f00:1 64:ff9b::a00:1 2002:a00:1:: fc00::1 fd12::1
     fe80::1 fec0::1 ff02::1`.split(/\s+/),
  )('refuses %s', (address) => {
    expect(mayConnect(url, address, [])).toBe(false);
  });

  it.each(['11.0.0.1', '172.32.0.1', '::ffff:11.0.0.1', '64:ff9b::b00:1', '2600::1'])('passes %s', (address) => {
    expect(mayConnect(url, address, [])).toBe(true);
  });

  it.each([
    ['Wiki.Example', '10.0.0.5', true],
    ['wiki.example:80', '10.0.0.5', true],
    ['wiki.example:8080', '10.0.0.5', false],
    ['example', '10.0.0.5', false],
    ['10.0.0.5', '::ffff:10.0.0.5', true],
    ['10.0.0.0/24', '10.0.0.5', true],
    ['10.0.0.0/24', '10.0.1.5', false],
    ['10.0.0.0/8', 'fd00::1', false],
    ['fd00::/8', 'fd00::1', true],
    ['::1', '::1', true],
    ['[::1]:81', '::1', false],
  ])('with %s allowed, says of %s: %s', (entry, address, allowed) => {
    expect(mayConnect(url, address, [entry])).toBe(allowed);
  });
});

describe('fetch_url', () => {
  it.each(['127.0.0.1', 'localhost', '2130706433', '0x7f.1', '[::ffff:127.0.0.1]'])(
    'refuses loopback written as %s',
    async (host) => {
      const { port, requests } = await serve(page('private'));
      expect((await fetchUrl(`http://${host}:${port}/`, [])).error_message).toContain('fetch.allow');
      expect(requests).toEqual([]);
    },
  );

  it('reaches a name whose address is allowed', async () => {
    const { port, host } = await serve(page('hello'));
    expect((await fetchUrl(`http://localhost:${port}/`, [host])).data.text).toBe('hello');
  });

  it('checks each redirect, and gives the final URL', async () => {
    const inner = await serve(page('inner'));
    const outer = await serve(redirect(`${inner.url}/doc`));
    expect((await fetchUrl(outer.url, [outer.host])).error_message).toContain('fetch.allow');
    expect(inner.requests).toEqual([]);
    expect((await fetchUrl(outer.url, [outer.host, inner.host])).data).toEqual({
      url: `${inner.url}/doc`,
      text: 'inner',
    });
  });

  it('gives the text that a reader sees', async () => {
    const html = `<title>Raft</title><style>p{}</style><nav>Menu</nav><h1>Terms</h1><script>track()</script>
      <p>One <a href="/l">leader</a> &amp; a log.</p><table><tr><td>a<td>1<tr><td>b<td>2</table>`;
    expect((await fetchFrom(page(html, 'text/html'))).data.text).toBe(
      'Raft\n\nTerms\n\nOne leader & a log.\n\n| a | 1\n| b | 2',
    );
  });

  it.each([
    ['its header', 'text/plain; charset=GBK', '\xd6\xd0\xce\xc4', '中文'],
    ['its meta tag', 'text/html', '<meta charset="windows-1252"><p>\x93caf\xe9\x94', '“café”'],
    ['its byte order mark', 'text/plain', '\xff\xfeh\0i\0', 'hi'],
    ['nothing', 'text/plain', 'caf\xc3\xa9', 'café'],
  ])('decodes a page whose charset is given by %s', async (_where, type, bytes, text) => {
    expect((await fetchFrom(page(Buffer.from(bytes, 'latin1'), type))).data.text).toBe(text);
  });

  it('stops reading a compressed body that never ends', async () => {
    const member = gzipSync(Buffer.alloc(4e6, 'a'));
    const seen = await fetchFrom((_request, response) => {
      response.writeHead(200, { 'content-type': 'text/plain', 'content-encoding': 'gzip' });
      response.write(Buffer.concat(Array(500).fill(member)));
    });
    expect(seen).toMatchObject({ status: 'partial', data: { text: expect.stringContaining('[cut: ') } });
  });

  it.each([
    ['stalls', (_request, response) => response.write('start')],
    ['is too tangled to parse', page('<div>'.repeat(1e6), 'text/html')],
  ])('times out on a page that %s', async (_what, handler) => {
    expect(await fetchFrom(handler, { timeoutMs: 300 })).toMatchObject({ status: 'error', timed_out: true });
  });

  it.each([
    ['a missing page', (_request, response) => response.writeHead(404).end('gone'), '404'],
    ['a PDF', page('%PDF', 'application/pdf'), 'application/pdf'],
    ['a circle of redirects', redirect('/again'), 'redirects more than'],
    ['a redirect out of HTTP', redirect('data:text/plain,hi'), 'Only http and https'],
  ])('reports %s', async (_what, handler, reason) => {
    expect(await fetchFrom(handler)).toMatchObject({ status: 'error', error_message: expect.stringContaining(reason) });
  });
});

describe('web_search', () => {
  const json = (value) => page(JSON.stringify(value), 'application/json');

  async function search(settings, args, env = {}) {
    return (await open({ listed: ['web_search'], search: settings, env })).call('web_search', {
      query: 'a & b',
      ...args,
    });
  }

  it.each(['/searx', '/searx/', '/searx/search'])('asks SearXNG at %s', async (path) => {
    const results = [1, 2].map((n) => ({ title: `T${n}`, url: `https://site.example/${n}`, content: 'Vec<T>' }));
    const { url, requests } = await serve(json({ results }));
    const { data } = await search({ provider: 'searxng', baseUrl: url + path }, { limit: 1 });
    expect(data).toEqual([{ title: 'T1', url: 'https://site.example/1', snippet: 'Vec<T>' }]);
    expect(requests[0].url).toBe('/searx/search?q=a+%26+b&format=json');
  });

  it.each([
    ['error', []],
    ['partial', [{ title: 'T', url: 'https://site.example/', content: '' }]],
  ])("gives %s when some of SearXNG's engines did not answer", async (status, results) => {
    const unresponsive_engines = [
      ['google', 'Suspended: CAPTCHA'],
      ['bing', 'timeout'],
    ];
    const { url } = await serve(json({ results, unresponsive_engines }));
    expect(await search({ provider: 'searxng', baseUrl: url })).toMatchObject({
      status,
      error_message: expect.stringContaining('google (Suspended: CAPTCHA), bing (timeout)'),
    });
  });

  it('asks Brave with its key, and strips the markup of snippets', async () => {
    const results = [{ title: 'A &amp; B', url: 'https://site.example/', description: 'a <strong>b</strong>' }];
    const { url, requests } = await serve(json({ web: { results } }));
    const { data } = await search({ provider: 'brave', baseUrl: url, apiKeyEnv: 'KEY' }, {}, { KEY: 'k-1' });
    expect(data).toEqual([{ title: 'A & B', url: 'https://site.example/', snippet: 'a b' }]);
    expect(requests[0]).toMatchObject({
      url: '/res/v1/web/search?q=a+%26+b&count=8',
      headers: { 'x-subscription-token': 'k-1' },
    });
  });

  it('says what to set when it cannot search', async () => {
    const { url: baseUrl } = await serve((_request, response) => response.writeHead(403).end());
    const wrong = await serve(page('<p>Welcome', 'text/html'));
    expect((await search(undefined)).error_message).toContain('search.provider');
    expect((await search({ provider: 'brave', baseUrl })).error_message).toContain('BRAVE_API_KEY');
    expect((await search({ provider: 'searxng', baseUrl })).error_message).toContain('search.formats');
    expect((await search({ provider: 'searxng', baseUrl: wrong.url })).error_message).toContain('search.base_url');
  });
});
