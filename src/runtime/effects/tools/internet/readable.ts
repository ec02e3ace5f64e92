/** Extracts the readable text of an HTML page. */
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import type { HtmlToTextOptions } from 'html-to-text';

const SKIPPED_ELEMENTS = [
  'nav',
  'footer',
  'noscript',
  'template',
  'svg',
  'img',
  'select',
  '[hidden]',
  '[role=navigation]',
];
const HEADINGS = ['title', 'h1', 'h2', 'h3', 'h4', 'h5', 'h6'];

const CONVERT_OPTIONS: HtmlToTextOptions = {
  wordwrap: false,
  baseElements: { selectors: [] },
  limits: { maxDepth: 500 },
  selectors: [
    ...SKIPPED_ELEMENTS.map((selector) => ({ selector, format: 'skip' })),
    ...HEADINGS.map((selector) => ({ selector, format: 'paragraph', options: { leadingLineBreaks: 2 } })),
    ...['tr', 'dt', 'dd', 'figcaption'].map((selector) => ({
      selector,
      format: 'block',
      options: { leadingLineBreaks: 1, trailingLineBreaks: 1 },
    })),
    ...['td', 'th'].map((selector) => ({ selector, format: 'inlineSurround', options: { prefix: '| ', suffix: ' ' } })),
    { selector: 'a', options: { ignoreHref: true } },
  ],
};

const WORKER_SCRIPT = `Promise.all([import('node:worker_threads'), import('node:module')]).then(([threads, { createRequire }]) => {
  const { library, html, options } = threads.workerData;
  threads.parentPort.postMessage(createRequire(library)(library).convert(html, options));
});`;

/** Parses in a thread: a large or badly nested page can take seconds, in which this process's leases would run out. */
export async function htmlToText(html: string, signal: AbortSignal): Promise<string> {
  const library = createRequire(import.meta.url).resolve('html-to-text');
  const worker = new Worker(WORKER_SCRIPT, {
    eval: true,
    execArgv: [],
    workerData: { library, html, options: CONVERT_OPTIONS },
  });
  try {
    const [text] = await once(worker, 'message', { signal });
    return String(text)
      .split('\n')
      .map((line) => line.trimEnd())
      .join('\n')
      .trim();
  } finally {
    await worker.terminate();
  }
}
