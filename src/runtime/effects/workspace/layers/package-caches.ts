/** Shows a command the caches of downloaded packages: those that setup filled, or else the user's own. Both are read-only. */

import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { unlessMissing } from '../../../common/system-errors.ts';
import type { WorkingCopy } from '../copy/copy.ts';
import { listFolder, removePath } from '../disk.ts';
import { lstatIfExists } from '../paths.ts';
import type { ExtraMount } from '../sandbox/confinement.ts';
import { type SandboxOptions, seenAt } from '../sandbox.ts';
import { hasManifest, MANIFESTS } from './manifests.ts';

interface PackageCache {
  /** Its folder in a layer. */
  name: string;
  /** It is shown only to a project with such a file. */
  manifest: RegExp;
  /** Where the user's own is. */
  own: string;
  /** Where commands find it, if that is elsewhere. */
  at?: string;
  /** Tells the tool where that is. */
  variable?: string;
  /** With a network, the tool would rather download than fail on a cache that it cannot write to. */
  isOfflineOnly?: boolean;
  /** Setup needs the user's own, so it fills one only if there is none. */
  isPreferred?: boolean;
}

const inHome = (path: string) => join(homedir(), path);
const byPlatform = (linux: string, mac: string) => inHome(process.platform === 'darwin' ? mac : linux);
const textOf = (file: string) => unlessMissing(() => readFileSync(file, 'utf8')) ?? '';

export const cargoHome = () => process.env.CARGO_HOME || inHome('.cargo');
const gradleHome = () => process.env.GRADLE_USER_HOME || inHome('.gradle');

/** As `go env` would give it, unless it is the default. */
export function goSetting(name: string): string | undefined {
  const file = process.env.GOENV || byPlatform('.config/go/env', 'Library/Application Support/go/env');
  return process.env[name] || new RegExp(`^${name}=(.+)`, 'm').exec(textOf(file))?.[1];
}

export const goModuleCache = () =>
  goSetting('GOMODCACHE') ?? join(goSetting('GOPATH')?.split(':')[0] ?? inHome('go'), 'pkg/mod');

function mavenRepository(): string {
  const settings = textOf(inHome('.m2/settings.xml')).replace(/<!--.*?-->/gs, '');
  const named = /<localRepository>\s*(.+?)\s*</s.exec(settings)?.[1];
  return named?.replace(/\$\{(user\.home|env\.HOME)\}/, homedir()) ?? inHome('.m2/repository');
}

const packageCaches = (): PackageCache[] => [
  { name: 'go', manifest: MANIFESTS.go, own: goModuleCache(), at: inHome('go/pkg/mod'), variable: 'GOMODCACHE' },
  { name: 'cargo-registry', manifest: MANIFESTS.cargo, own: join(cargoHome(), 'registry') },
  { name: 'cargo-git', manifest: MANIFESTS.cargo, own: join(cargoHome(), 'git'), isOfflineOnly: true },
  {
    name: 'maven',
    manifest: MANIFESTS.maven,
    own: mavenRepository(),
    at: inHome('.m2/repository'),
    isOfflineOnly: true,
  },
  { name: 'maven-wrapper', manifest: MANIFESTS.maven, own: inHome('.m2/wrapper'), isOfflineOnly: true },
  {
    name: 'pnpm',
    manifest: MANIFESTS.pnpm,
    own: byPlatform('.local/share/pnpm/store', 'Library/pnpm/store'),
    isOfflineOnly: true,
  },
  {
    name: 'pnpm-versions',
    manifest: MANIFESTS.pnpm,
    own: byPlatform('.local/share/pnpm/.tools', 'Library/pnpm/.tools'),
    isOfflineOnly: true,
  },
  { name: 'yarn', manifest: MANIFESTS.yarn, own: inHome('.yarn/berry/cache'), isOfflineOnly: true },
  {
    name: 'corepack',
    manifest: MANIFESTS.node,
    own: process.env.COREPACK_HOME || inHome('.cache/node/corepack'),
    at: inHome('.corepack'),
    variable: 'COREPACK_HOME',
    isOfflineOnly: true,
  },
  {
    name: 'uv-python',
    manifest: MANIFESTS.python,
    own: process.env.UV_PYTHON_INSTALL_DIR || inHome('.local/share/uv/python'),
    isPreferred: true,
  },
];

const hasContent = (folder: string) => existsSync(folder) && readdirSync(folder).length > 0;
const cachesFor = (copy: WorkingCopy) => packageCaches().filter(({ manifest }) => hasManifest(copy, manifest));

export type PackageMount = ExtraMount & Pick<PackageCache, 'variable'>;

/** Empty caches in a new layer, for setup to fill. */
export function cachesToFill(copy: WorkingCopy, layer: string): PackageMount[] {
  const gradle: PackageCache = { name: 'gradle', manifest: MANIFESTS.gradle, own: inHome('.gradle') };
  const caches = cachesFor(copy).filter(({ own, isPreferred }) => !(isPreferred && hasContent(own)));
  return [...caches, gradle].map(({ name, own, at = own, variable }) => {
    const from = join(layer, 'packages', name);
    mkdirSync(from, { recursive: true });
    return { at, from, variable, isWritable: true };
  });
}

/** Gradle writes beside what it reads, so its packages are shown outside its own folder. */
function gradlePackages(copy: WorkingCopy, layer: string | undefined): string | undefined {
  if (!hasManifest(copy, MANIFESTS.gradle)) return undefined;
  return [...(layer ? [join(layer, 'packages/gradle')] : []), gradleHome()].find(hasContent);
}

export function cachesToRead(copy: WorkingCopy, layer: string | undefined, isOffline: boolean): PackageMount[] {
  const mounts = cachesFor(copy).flatMap(({ name, own, at = own, variable, isOfflineOnly }): PackageMount[] => {
    const candidates = [layer && join(layer, 'packages', name), (isOffline || !isOfflineOnly) && own];
    const from = candidates.find((folder) => folder && hasContent(folder));
    return from ? [{ at, from, variable }] : [];
  });
  const gradle = gradlePackages(copy, layer);
  if (!gradle) return mounts;
  return [
    ...mounts,
    { at: inHome('.gradle-packages/modules-2'), from: join(gradle, 'caches/modules-2') },
    { at: inHome('.gradle-packages/dists'), from: join(gradle, 'wrapper/dists') },
  ].filter(({ from }) => existsSync(from));
}

/** Gradle's wrapper locks a file beside each of its versions, so those get folders in its home that it can write to. */
export async function linkGradleVersions(
  copy: WorkingCopy,
  home: string,
  layer: string | undefined,
  options: SandboxOptions,
) {
  const packages = gradlePackages(copy, layer);
  if (!packages) return;
  const dists = join(packages, 'wrapper/dists');
  const seen = seenAt(copy, options, { at: inHome('.gradle-packages/dists'), from: dists });
  const inside = (path: string) => (lstatIfExists(dists, path)?.isDirectory() ? listFolder(dists, path) : []);
  await removePath(home, 'wrapper');
  for (const path of inside('').flatMap(inside).flatMap(inside)) {
    if (path.endsWith('.lck')) continue;
    const link = join(home, 'wrapper/dists', path);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(seen, path), link);
  }
}
