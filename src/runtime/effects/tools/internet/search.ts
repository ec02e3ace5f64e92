/** Asks the search service that the loop file names. */
import { convert } from 'html-to-text';
import { z } from 'zod';
import { parseJson } from '../../../../protocol/json.ts';
import { failed, succeeded, type ToolResult } from '../../../../protocol/steps.ts';
import { proxiedFetch } from '../../../common/http.ts';
import type { Loop } from '../../../config/loop.ts';
import { readBody } from './body.ts';

type SearchHit = { title: string; url: string; snippet: string };

interface SearchProvider {
  baseUrl?: string;
  /** Set if it cannot be used without a key. */
  apiKeyEnv?: string;
  /** Added to the base URL, less whatever part of it the base URL already ends with. */
  path: string;
  query(q: string, limit: number): Record<string, string>;
  keyHeader(key: string): Record<string, string>;
  hits: z.ZodType<SearchHit[]>;
  /** For a service that asks other engines: those that failed, each with its reason. */
  failedEngines?: z.ZodType<string[]>;
  /** By HTTP status. */
  advice: Record<number, string>;
}

const AnyText = z.string().catch('');
const HtmlText = AnyText.transform((html) => convert(html, { wordwrap: false }));
const WRONG_KEY_ADVICE = 'Check the key that search.api_key_env names.';

const PROVIDERS: Record<string, SearchProvider> = {
  searxng: {
    path: '/search',
    query: (q) => ({ q, format: 'json' }),
    keyHeader: (key) => ({ authorization: `Bearer ${key}` }),
    hits: z
      .object({ results: z.array(z.object({ title: AnyText, url: AnyText, content: AnyText })) })
      .transform(({ results }) => results.map(({ title, url, content }) => ({ title, url, snippet: content }))),
    failedEngines: z
      .object({ unresponsive_engines: z.array(z.union([z.array(AnyText), AnyText.transform((name) => [name])])) })
      .transform((body) => body.unresponsive_engines.map(([name, why]) => `${name}${why ? ` (${why})` : ''}`)),
    advice: { 403: 'The instance must list "json" under search.formats in its settings.yml.' },
  },
  brave: {
    baseUrl: 'https://api.search.brave.com',
    apiKeyEnv: 'BRAVE_API_KEY',
    path: '/res/v1/web/search',
    query: (q, limit) => ({ q, count: String(limit) }),
    keyHeader: (key) => ({ 'x-subscription-token': key }),
    hits: z
      .object({
        web: z
          .object({ results: z.array(z.object({ title: HtmlText, url: AnyText, description: HtmlText })) })
          .optional(),
      })
      .transform(({ web }) =>
        (web?.results ?? []).map(({ title, url, description }) => ({ title, url, snippet: description })),
      ),
    advice: { 401: WRONG_KEY_ADVICE, 403: WRONG_KEY_ADVICE, 422: WRONG_KEY_ADVICE },
  },
};

function searchUrl(baseUrl: string, path: string, query: Record<string, string>): URL {
  const url = new URL(baseUrl);
  const base = url.pathname.replace(/\/+$/, '');
  const rest = [...path.matchAll(/\/|$/g)].findLast(({ index }) => base.endsWith(path.slice(0, index)));
  url.pathname = base + path.slice(rest?.index);
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
  return url;
}

export async function search(query: string, limit: number, loop: Loop, signal: AbortSignal): Promise<ToolResult> {
  const provider = loop.search && PROVIDERS[loop.search.provider];
  if (!provider)
    return failed(
      `Search is not set up: set search.provider to ${Object.keys(PROVIDERS).join(' or ')} in the loop file.`,
    );
  const { baseUrl = provider.baseUrl, apiKeyEnv = provider.apiKeyEnv } = loop.search ?? {};
  if (!baseUrl) return failed('Search is not set up: set search.base_url in the loop file.');
  const key = apiKeyEnv && loop.env[apiKeyEnv]?.trim();
  if (apiKeyEnv && !key) return failed(`Search is not set up: the variable ${apiKeyEnv} must hold its key.`);

  const headers = { accept: 'application/json', ...(key && provider.keyHeader(key)) };
  // A redirect is not followed, since the key would go with it.
  const response = await proxiedFetch(loop.env)(searchUrl(baseUrl, provider.path, provider.query(query, limit)), {
    headers,
    signal,
    redirect: 'manual',
  });
  const { bytes } = await readBody(response.body);
  if (!response.ok)
    return failed(`The search service answered ${response.status}. ${provider.advice[response.status] ?? ''}`.trim());
  const body = parseJson(new TextDecoder().decode(bytes));
  const hits = provider.hits.safeParse(body);
  if (!hits.success)
    return failed('The search service did not answer with results. Check search.provider and search.base_url.');
  const found = hits.data.filter(({ url }) => url !== '').slice(0, limit);
  const engines = provider.failedEngines?.safeParse(body).data?.join(', ');
  if (!engines) return succeeded(found);
  const problem = `These search engines did not answer: ${engines}.`;
  if (found.length === 0) return failed(`${problem} That nothing was found does not show that nothing exists.`);
  return { status: 'partial', data: found, error_message: `${problem} The results are from the others.` };
}
