/** Says why an MCP server denied access, and what a person can do about it. */
import { relative } from 'node:path';
import { InsufficientScopeError, SdkHttpError } from '@modelcontextprotocol/client';
import { clip } from '../../../../../protocol/text.ts';
import { describeThrown } from '../../result.ts';
import { httpStatusOf } from '../errors.ts';
import type { ServerSetup } from '../setup.ts';
import { hasOwnAuthorization } from './authorizer.ts';

const MAX_DETAIL_CHARS = 300;

const shellWord = (word: string) => (/^[\w./@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function remedyFor({ name, config, loop }: ServerSetup, error: unknown): string {
  if (!('url' in config) || hasOwnAuthorization(config)) return 'Check the authorization header under its "headers".';
  const scope = error instanceof InsufficientScopeError && `Add ${error.requiredScope ?? 'the scope'} to oauth.scope.`;
  if (config.oauth?.grant === 'client_credentials')
    return scope || 'Check client_id and client_secret under its "oauth".';
  const login = loop.file
    ? `\`loopwright login ${shellWord(relative('.', loop.file))} ${shellWord(name)}\``
    : `login(loop, ${JSON.stringify(name)}), which is \`loopwright login\` in code`;
  return scope
    ? `${scope} Then sign in again with ${login}.`
    : `Sign in with ${login}, or give its key under "headers".`;
}

export function explainDenial(setup: ServerSetup, error: unknown): string {
  const { name, redactor } = setup;
  const status = httpStatusOf(error) ?? (error instanceof InsufficientScopeError ? 403 : 401);
  const said = error instanceof SdkHttpError ? String(error.data.text ?? '').trim() : describeThrown(error);
  const detail = said && `: ${clip(redactor.text(said), MAX_DETAIL_CHARS)}`;
  return `The MCP server "${name}" denied access (HTTP ${status}${detail}). ${remedyFor(setup, error)}`;
}
