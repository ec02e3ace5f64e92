/** A resolve hook for users' modules, so that they work in a folder with no `package.json` and no `node_modules`. */
import { readFile } from 'node:fs/promises';
import type { InitializeHook, ResolveHook } from 'node:module';

const PROVIDED_PACKAGES = /^(loopwright|zod)(\/|$)/;
const ES_SYNTAX = /(^|;)\s*(export[\s{]|import[\s{])/m;

let namespace: string;

export const initialize: InitializeHook<string> = (given) => {
  namespace = given;
};

export const resolve: ResolveHook = async (specifier, context, next) => {
  if (![specifier, context.parentURL].some((url) => url?.includes(namespace))) return next(specifier, context);
  if (PROVIDED_PACKAGES.test(specifier)) {
    // Out of the namespace, so that they are the copies that are loaded already. Node changes a context in place.
    const own = { ...context, parentURL: import.meta.url };
    const users = { ...context, parentURL: context.parentURL?.replace(/\?.*/, '') };
    return Promise.resolve(next(specifier, users)).catch(() => next(specifier, own));
  }
  const found = await next(specifier, context);
  const url = new URL(found.url);
  const isUsers = url.protocol === 'file:' && /\.[jt]s$/.test(url.pathname) && !url.pathname.includes('/node_modules/');
  return isUsers && ES_SYNTAX.test(await readFile(url, 'utf8')) ? { ...found, format: 'module' } : found;
};
