/** Reads the manual's pages and their samples. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../../..', import.meta.url));

const pagesIn = (folder) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .filter((path) => path.endsWith('.md') && !/node_modules|\.loopwright/.test(path))
    .map((path) => join(folder, path));

export const PAGES = ['README.md', 'CONTRIBUTING.md', ...pagesIn('docs'), ...pagesIn('examples')];

export const read = (page) => readFileSync(join(ROOT, page), 'utf8');

const FENCE = /^( *)```(\w*)\n([\s\S]*?)^\1```$/gm;

export const proseOf = (page) => read(page).replace(FENCE, '');

/** The page's code blocks in one language, in order. */
export const samplesOf = (page, language) =>
  [...read(page).matchAll(FENCE)].filter((match) => match[2] === language).map((match) => match[3]);
