/** The built-in tools that reach the web. Their libraries load at the first call. */
import { z } from 'zod';
import { defineBuiltIn } from '../tool.ts';

const TIMEOUT_MS = 30_000;

export const webSearch = defineBuiltIn({
  description:
    'Searches the web, and gives the title, URL and a snippet of each result. Use it to find sources. A snippet is not ' +
    "evidence: read the page before you cite it. Not for the task's files, nor when you already have the URL.",
  parameters: z.object({ query: z.string().min(1).max(400), limit: z.int().min(1).max(20).default(8) }),
  effect: 'read',
  timeoutMs: TIMEOUT_MS,
  async run({ query, limit }, { loop, signal }) {
    const { search } = await import('./search.ts');
    return search(query, limit, loop, signal);
  },
});

export const fetchUrl = defineBuiltIn({
  description:
    'Fetches a web page, and gives its readable text and its URL after redirects. Use it to read a source whose URL you ' +
    'have. Not for searching, PDFs, images, or pages that need a login or JavaScript.',
  parameters: z.object({ url: z.string().max(8192).describe('A full http or https URL') }),
  effect: 'read',
  timeoutMs: TIMEOUT_MS,
  async run({ url }, { loop, signal }) {
    const { fetchPage } = await import('./fetch-page.ts');
    return fetchPage(url, loop.fetch.allow, signal);
  },
});
