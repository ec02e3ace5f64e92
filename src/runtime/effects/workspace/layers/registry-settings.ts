/** Passes on where the user's registries are and which certificates to trust, without any credentials. */

import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { parse as parseToml, stringify as stringifyToml } from 'smol-toml';
import { isObject } from '../../../../protocol/json.ts';
import type { WorkingCopy } from '../copy/copy.ts';
import { pathInside, realPath } from '../paths.ts';
import type { ExtraMount, Extras } from '../sandbox/confinement.ts';
import { type SandboxOptions, seenAt } from '../sandbox.ts';
import { hasManifest, MANIFESTS } from './manifests.ts';
import { cargoHome, goModuleCache, goSetting } from './package-caches.ts';

const REGISTRY_VARIABLES = [
  /^(https?|all|no)_proxy$/i,
  /^(SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|(REQUESTS|CURL)_CA_BUNDLE|GIT_SSL_CAINFO)$/,
  /^npm_config_((@.+:)?registry|cafile|strict_ssl|(https_|no)?proxy|nodedir)$/i,
  /^(COREPACK_NPM_REGISTRY|YARN_(NPM_REGISTRY_SERVER|REGISTRY|HTTPS_CA_FILE_PATH))$/,
  /^PIP_((EXTRA_)?INDEX_URL|NO_INDEX|FIND_LINKS|TRUSTED_HOST|CERT|PROXY|(DEFAULT_)?TIMEOUT)$/,
  /^UV_((EXTRA_)?INDEX(_URL)?|DEFAULT_INDEX|FIND_LINKS|NATIVE_TLS|INSECURE_HOST)$/,
  /^CARGO_(HTTP_(CAINFO|PROXY)|REGISTRIES_\w+_(INDEX|PROTOCOL))$/,
];
const GO_SETTINGS = ['GOPROXY', 'GOSUMDB', 'GONOSUMDB', 'GONOPROXY', 'GOPRIVATE', 'GOINSECURE', 'GOTOOLCHAIN'];
/** The settings whose values are certificates, or packages, on this machine. */
const LOCAL_PATH =
  /^(?:[\w-]*(?:cert|ca_|cafile|cainfo|find.links|nodedir)\w*|(?:local-registry|directory))\s*=\s*"?([^"\n]+)/gim;

const withoutLogins = (text: string) => text.replace(/(:\/\/)[^/\s]*@/g, '$1');
const linesThatMatch = (pattern: RegExp) => (text: string) =>
  text
    .split(/\n(?![ \t]+\S)/)
    .filter((line) => pattern.test(line))
    .join('\n');

/** Keeps the named tables, less every key that could hold a credential or name a program that gives one. */
const tomlTables = (names: RegExp) => (text: string) => {
  const isPrivate = (key: string) => /token|credential|password|secret/.test(key);
  const clean = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(clean);
    if (!isObject(value)) return value;
    return Object.fromEntries(
      Object.entries(value).flatMap(([key, inner]) => (isPrivate(key) ? [] : [[key, clean(inner)]])),
    );
  };
  return stringifyToml(clean(Object.fromEntries(Object.entries(parseToml(text)).filter(([key]) => names.test(key)))));
};

function mavenSettings(text: string, isOffline: boolean): string {
  const bare = text.replace(/<!--.*?-->|<(properties|username|password|servers)>.*?<\/\1>/gs, '');
  const parts = bare.match(/<(mirrors|proxies|profiles|activeProfiles|pluginGroups)>.*?<\/\1>/gs) ?? [];
  return `<settings><offline>${isOffline}</offline>${parts.join('\n')}</settings>`;
}

const npmSettings = linesThatMatch(
  /^((@[^:]+:)?registry|cafile|strict-ssl|(https-|no)?proxy|nodedir|omit-lockfile[\w-]+)\s*=/,
);
const pipSettings = linesThatMatch(
  /^(\[|((extra.)?index.url|no.index|find.links|trusted.host|cert|proxy|timeout)\s*[=:])/,
);
const cargoSettings = tomlTables(/^(source|registries|http)$/);

type SettingsFile = [path: string, clean: (text: string) => string];

/** Cargo and Maven file their packages under the mirror that gave them, so they need these even with no network. */
function mirrorFiles(copy: WorkingCopy, isOffline: boolean): SettingsFile[] {
  const maven = (text: string) => mavenSettings(text, isOffline);
  const cargoFiles = ['config.toml', 'config'].map((name): SettingsFile => [join(cargoHome(), name), cargoSettings]);
  const mavenFiles = [join(homedir(), '.m2'), '/etc/maven'].map(
    (at): SettingsFile => [join(at, 'settings.xml'), maven],
  );
  return [
    ...(hasManifest(copy, MANIFESTS.cargo) ? cargoFiles : []),
    ...(hasManifest(copy, MANIFESTS.maven) ? mavenFiles : []),
  ];
}

const registryFiles = (): SettingsFile[] => [
  [join(homedir(), '.npmrc'), npmSettings],
  [join(homedir(), '.yarnrc.yml'), linesThatMatch(/^(npmRegistryServer|httpsCaFilePath|https?Proxy):/)],
  ['/etc/pip.conf', pipSettings],
  [join(homedir(), '.pip/pip.conf'), pipSettings],
  [join(homedir(), '.config/pip/pip.conf'), pipSettings],
  [join(homedir(), '.config/uv/uv.toml'), tomlTables(/index|find-links|native-tls/)],
];

/** Writes a cleaned copy of each file into `folder`. A file that cannot be read or parsed is left out. */
function cleanedFiles(files: SettingsFile[], folder: string): (ExtraMount & { text: string })[] {
  return files.flatMap(([at, clean], index) => {
    try {
      // Maven has no variable that keeps it offline, so it gets a file in any case.
      const own = at.endsWith('.m2/settings.xml') && !existsSync(at) ? '' : readFileSync(at, 'utf8');
      const text = `${withoutLogins(clean(own))}\n`;
      const from = join(folder, `settings-${index}`);
      mkdirSync(folder, { recursive: true });
      writeFileSync(from, text);
      return [{ at, from, text }];
    } catch {
      return [];
    }
  });
}

function localPathsIn(text: string): ExtraMount[] {
  const paths = [...text.matchAll(LOCAL_PATH)].flatMap(([, value = '']) => value.trim().split(/\s+/));
  const isNarrow = (path: string) => pathInside(realPath(path), homedir()) === undefined && !/^\/usr(\/|$)/.test(path);
  return [...new Set(paths.map((path) => path.replace(/^file:\/\//, '')))]
    .filter((path) => isAbsolute(path) && existsSync(path) && isNarrow(path))
    .map((path) => ({ at: path, from: path }));
}

export const offlineSettings = (copy: WorkingCopy, folder: string, isOffline: boolean): ExtraMount[] =>
  cleanedFiles(mirrorFiles(copy, isOffline), folder);

/** What setup gets. The user's Go modules serve as a first proxy, so that none is downloaded twice. */
export function registrySettings(copy: WorkingCopy, folder: string, options: SandboxOptions): Extras {
  const named = Object.entries(process.env).filter(([name]) =>
    REGISTRY_VARIABLES.some((pattern) => pattern.test(name)),
  );
  const pairs = [...named, ...GO_SETTINGS.map((name) => [name, goSetting(name)])];
  const variables: Record<string, string> = Object.fromEntries(
    pairs.flatMap(([name, value]) => (value ? [[name, withoutLogins(value)]] : [])),
  );
  if (!options.sandbox) return { mounts: [], variables };
  const files = cleanedFiles([...mirrorFiles(copy, false), ...registryFiles()], folder);
  const texts = [...files.map(({ text }) => text), ...Object.entries(variables).map((pair) => pair.join('='))];
  const mounts = [...files, ...localPathsIn(texts.join('\n'))];
  const downloads = join(goModuleCache(), 'cache/download');
  if (hasManifest(copy, MANIFESTS.go) && existsSync(downloads)) {
    const mount = { at: join(homedir(), '.go-downloads'), from: downloads };
    mounts.push(mount);
    variables.GOPROXY = `file://${seenAt(copy, options, mount)},${variables.GOPROXY ?? 'https://proxy.golang.org,direct'}`;
  }
  return { mounts, variables };
}
