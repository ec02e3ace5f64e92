import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, it, onTestFinished } from 'vitest';
import { openHttpClient, proxyFor } from '../../../dist/runtime/common/http.js';
import { clientOn, serve } from '../effects/model/harness.js';

const PROXIES = { HTTP_PROXY: 'plain.test:3128', HTTPS_PROXY: 'http://secure.test' };

it.each([
  ['http://a.test', {}, 'http://plain.test:3128'],
  ['https://a.test', {}, 'http://secure.test'],
  ['https://a.test', { https_proxy: 'http://lower.test' }, 'http://lower.test'],
  ['https://a.test', { HTTPS_PROXY: '' }, 'http://plain.test:3128'],
  ['https://nota.test', { NO_PROXY: 'a.test' }, 'http://secure.test'],
  ['https://a.test', { NO_PROXY: 'a.test:80' }, 'http://secure.test'],
  ...['*', 'x.test, A.test', '.a.test', '*.a.test', 'b.a.test:443'].map((no_proxy) => [
    'https://b.a.test',
    { no_proxy },
  ]),
  ['http://10.1.2.3', { NO_PROXY: '::1/128,10.0.0.0/8' }],
  ['http://[fd00::1]', { NO_PROXY: 'fd00::1' }],
  ...['localhost', '127.0.0.2', '[::1]', '0.0.0.0'].map((host) => [`http://${host}:8080`, {}]),
])('chooses the proxy for %s under %o', (url, env, proxy = undefined) => {
  expect(proxyFor(new URL(url), { ...PROXIES, ...env })).toBe(proxy);
});

/** It answers for every host itself, and refuses tunnels. */
async function startProxy() {
  const seen = [];
  const server = createServer((request, response) => {
    seen.push([request.method, request.url, request.headers['proxy-authorization']]);
    response.end(JSON.stringify({ choices: [{ message: { content: 'Proxied.' } }] }));
  });
  server.on('connect', (request, socket) => {
    seen.push([request.method, request.url]);
    socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { seen, url: `http://me:word@127.0.0.1:${server.address().port}` };
}

it("sends a model's calls through the proxy, except to loopback", async () => {
  const [proxy, local] = [await startProxy(), await serve(() => 'Direct.')];
  const models = {
    main: { baseUrl: 'http://model.test/v1' },
    secure: { baseUrl: 'https://model.test/v1' },
    local: { baseUrl: local.url },
  };
  const { think } = clientOn(models, { env: { HTTP_PROXY: proxy.url, HTTPS_PROXY: proxy.url } });
  expect([await think(), await think({ model: 'local' }), await think({ model: 'secure' })]).toMatchObject([
    { answer: 'Proxied.' },
    { answer: 'Direct.' },
    { reason: expect.stringMatching(/could not be reached.*403/) },
  ]);
  expect(proxy.seen).toEqual([
    ['POST', 'http://model.test/v1/chat/completions', `Basic ${btoa('me:word')}`],
    ['CONNECT', 'model.test:443'],
  ]);
});

it('says what is wrong with a proxy that it cannot use', async () => {
  await expect(openHttpClient({ HTTP_PROXY: 'socks5://proxy.test' }).fetch('http://a.test')).rejects.toThrow(
    /HTTP_PROXY.*http or https/,
  );
});
