/** The variables that lead a project's tools to their caches, and to the copy's code in place of the user's. */

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import type { WorkingCopy } from '../copy/copy.ts';
import { lstatIfExists, pathInside } from '../paths.ts';
import type { ExtraMount, Extras } from '../sandbox/confinement.ts';
import { mountsCopy, type SandboxOptions, seenAt } from '../sandbox.ts';
import { hasManifest, MANIFESTS } from './manifests.ts';
import type { PackageMount } from './package-caches.ts';

export function toolVariables(
  copy: WorkingCopy,
  packages: PackageMount[],
  options: SandboxOptions,
  isOffline: boolean,
): Extras {
  const has = (name: keyof typeof MANIFESTS) => hasManifest(copy, MANIFESTS[name]);
  const { JAVA_HOME } = process.env;
  const java = JAVA_HOME && (has('maven') || has('gradle')) && existsSync(join(JAVA_HOME, 'release')) && { JAVA_HOME };
  if (!options.sandbox) return { mounts: [], variables: { ...java } };
  const seen = (mount: ExtraMount) => seenAt(copy, options, mount);
  const home = seen({ at: homedir(), from: homedir() });
  const [store] = packages.filter(({ at }) => at.endsWith('/pnpm/store')).map(seen);
  const variables = {
    ...Object.fromEntries(packages.flatMap((mount) => (mount.variable ? [[mount.variable, seen(mount)]] : []))),
    // Left to itself, pnpm makes a store in the project, since that is on another mount.
    ...(store && { npm_config_store_dir: store, pnpm_config_store_dir: store }),
    ...(isOffline && has('cargo') && { CARGO_NET_OFFLINE: 'true' }),
    // Java takes the home folder from the system's list of users, and not from HOME.
    ...(has('maven') && { MAVEN_OPTS: `-Duser.home=${home}` }),
    ...(has('gradle') && { GRADLE_USER_HOME: join(home, '.gradle') }),
    ...(packages.some(({ at }) => at.endsWith('/modules-2')) && {
      GRADLE_RO_DEP_CACHE: join(home, '.gradle-packages'),
    }),
    ...java,
  };
  return { mounts: java && !JAVA_HOME.startsWith('/usr/') ? [{ at: JAVA_HOME, from: JAVA_HOME }] : [], variables };
}

const namesIn = (folder: string) => (lstatIfExists(folder, '')?.isDirectory() ? readdirSync(folder) : []);

/** The folders that a virtual environment's editable installs import from. */
function editableFolders(environment: string): string[] {
  const lib = join(environment, 'lib');
  return namesIn(lib).flatMap((python) => {
    const packages = join(lib, python, 'site-packages');
    return namesIn(packages).flatMap((name) => {
      if (!/\.pth$|^__editable__.*\.py$/.test(name) || !lstatIfExists(packages, name)?.isFile()) return [];
      const text = readFileSync(join(packages, name), 'utf8');
      if (name.endsWith('.pth')) return text.split('\n').filter((line) => line.startsWith('/'));
      const mapping = /^MAPPING\b.*/m.exec(text)?.[0] ?? '';
      return [...mapping.matchAll(/: '(\/[^']+)'/g)].map(([, path = '']) => dirname(path));
    });
  });
}

/** Where the copy is not mounted over the user's folder, editable installs are led to it by Python's search path. */
export async function editableVariables(copy: WorkingCopy, options: SandboxOptions): Promise<Record<string, string>> {
  if (mountsCopy(options)) return {};
  const folders = (await copy.extras.shared()).flatMap(({ path, root }) =>
    editableFolders(join(root, path)).flatMap((folder) => {
      const inside = pathInside(root, folder) ?? pathInside(copy.source.rules.path, folder);
      return inside === undefined ? [] : [join(copy.folder, inside)];
    }),
  );
  return folders.length > 0 ? { PYTHONPATH: [...new Set(folders)].join(':') } : {};
}
