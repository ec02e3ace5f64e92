/** Names the files of the user's folder that a failed command probably missed, and the key that would bring them. */

import { basename } from 'node:path';
import type { WorkingCopy } from '../copy/copy.ts';
import { isEnvName } from '../path-rules.ts';
import { lstatIfExists } from '../paths.ts';
import { isDependencyFolder } from '../shared.ts';

const MAX_NAMED = 8;
const SOMETHING_MISSING =
  /no such|not found|ENOENT|no module|(cannot|can't|could not|couldn't|failed to|unable to) (find|open|read|load|import|resolve|locate|stat)|not exist|missing|unresolved|undefined:|ImportError/i;
const NEVER_NEEDED =
  /^(target|__pycache__|\.DS_Store|\.idea|\.vscode|\.\w*_?cache|.*\.(log|pyc|swp)|\.env\.(example|sample|template))$/;

/** Files whose absence shows in the output without their name. */
const SYMPTOMS: [name: RegExp, output: RegExp][] = [
  [/^\.env\./, /^/],
  [/^Cargo\.lock$/, /resolve host|crates\.io|--offline|--locked/],
  [/^(dist|build|lib|out)$/, /resolve entry|ERR_MODULE_NOT_FOUND|TS2307/],
  [/\.egg-info$/, /PackageNotFoundError|DistributionNotFound/],
];

function isMentioned(name: string, text: string): boolean {
  const stem = name.replace(/(?<=.)\.(py|js|ts|rs)$|\.cpython.*/, '').replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  return new RegExp(`(?<![\\w-])${stem}(?![\\w-])`).test(text);
}

export async function leftOutNote(copy: WorkingCopy, line: string, output: string): Promise<string | undefined> {
  const { root } = copy.source.rules;
  const provided = [...(await copy.extras.shared()).map(({ path }) => path), ...copy.extras.placed];
  const isMissing = output.trim() === '' || SOMETHING_MISSING.test(output);
  const missed = (await copy.source.uncopied()).leftOut.filter((path) => {
    const name = basename(path);
    const isThere =
      copy.files.has(path) ||
      copy.index.folders.has(path) ||
      provided.some((each) => `${each}/`.startsWith(`${path}/`));
    if (isThere || lstatIfExists(copy.folder, path) || NEVER_NEEDED.test(name)) return false;
    if (isDependencyFolder(root, path)) return isMissing;
    if (SYMPTOMS.some(([names, symptom]) => names.test(name) && symptom.test(output))) return true;
    return (isMissing || isEnvName(name)) && isMentioned(name, `${line}\n${output}`.replaceAll('process.env', ''));
  });
  if (missed.length === 0) return undefined;
  const named = (paths: string[]) => paths.slice(0, MAX_NAMED).join(', ');
  const installed = named(missed.filter((path) => isDependencyFolder(root, path)));
  const others = named(missed.filter((path) => !isDependencyFolder(root, path)));
  return [
    "Note: the task's copy lacks some ignored or excluded files of the workspace, which may be why this failed.",
    others && `To let commands read ${others}, the loop file must name each under workspace.include.`,
    installed &&
      `To use ${installed}, the loop file must name each under workspace.share, or make it with workspace.setup.`,
  ]
    .filter(Boolean)
    .join(' ');
}
