/**
 * The Linux sandbox. It starts from an empty root, and mounts the copy where the user's folder is, so that links,
 * virtual environments and editable installs which name that folder reach the edited code.
 */
import { existsSync, mkdirSync, readdirSync, readlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { removePath } from '../disk.ts';
import { lstatIfExists, nonFolderAncestor, pathInside, realPath } from '../paths.ts';
import { hoistedPackages } from '../shared.ts';
import { protectedPaths, type Sandbox, type SandboxRequest } from './confinement.ts';

/** Without `--cap-drop`, root could mount a read-only folder again as writable. */
const ISOLATION_ARGS = ['bwrap', '--unshare-all', '--cap-drop', 'ALL', '--die-with-parent', '--new-session'];
const SYSTEM_PATHS = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/nix/store', '/sys/devices/system/cpu'];
/** Where people keep their own things within the system's folders. */
const HIDDEN_SYSTEM_PATHS = ['/usr/src', '/usr/etc', '/usr/local/etc', '/usr/local/src'];
/** The parts of /etc that programs need. The rest may hold keys. */
const SAFE_ETC_FILES =
  /^(alternatives|ca-certificates|fonts|group|hosts|java.*|ld[.-].*|localtime|mime\.types|nsswitch\.conf|os-release|passwd|perl|php|protocols|python.*|services|timezone)$/;
const CERTIFICATES = [
  '/etc/ssl/certs',
  '/etc/ssl/cert.pem',
  '/etc/ssl/openssl.cnf',
  '/etc/pki/tls/certs',
  '/etc/pki/ca-trust',
];
/** Debian's Maven does not start without these. Its `settings.xml` may hold keys. */
const MAVEN_FILES = ['/etc/maven/m2.conf', '/etc/maven/logging'];
/** Build tools write here, and some fail if they cannot. Each is empty at the start, and thrown away. */
const PACKAGE_CACHES = ['.cache', '.vite', '.vite-temp'];
/** For a machine that does not have the user's folder. */
const FALLBACK_ROOT = '/workspace';

interface Mount {
  at: string;
  flags: string[];
}

const readOnlyMount = (at: string, from = at): Mount => ({ at, flags: ['--ro-bind', from] });
const writableMount = (at: string, from: string): Mount => ({ at, flags: ['--bind', from] });
const emptyMount = (at: string): Mount => ({ at, flags: ['--tmpfs'] });
const existingPaths = (paths: string[]) => paths.filter((path) => existsSync(path));
const anyContains = (folders: string[], path: string) =>
  folders.some((folder) => pathInside(folder, path) !== undefined);
const mountDepth = ({ at }: Mount) => at.split('/').filter(Boolean).length;

function systemMounts(network: boolean): Mount[] {
  const settings = readdirSync('/etc').filter(
    (name) => SAFE_ETC_FILES.test(name) || (network && name === 'resolv.conf'),
  );
  return [
    ...existingPaths(SYSTEM_PATHS).map((at) =>
      lstatIfExists(at, '')?.isSymbolicLink() ? { at, flags: ['--symlink', readlinkSync(at)] } : readOnlyMount(at),
    ),
    ...existingPaths([...settings.map((name) => `/etc/${name}`), ...CERTIFICATES, ...MAVEN_FILES]).map((at) =>
      readOnlyMount(at),
    ),
    ...existingPaths(HIDDEN_SYSTEM_PATHS)
      .filter((at) => realPath(at) === at)
      .map(emptyMount),
    { at: '/proc', flags: ['--proc'] },
    { at: '/dev', flags: ['--dev'] },
    ...[...new Set(['/tmp', '/var/tmp', homedir()])].filter((at) => at !== '/').map(emptyMount),
  ];
}

function sharedMounts(at: string, original: string): Mount[] {
  const from = realPath(original);
  if (!at.endsWith('/node_modules')) return [readOnlyMount(at, from)];
  try {
    // Vite cannot load its settings without this folder, and a mount needs it to be there.
    if (existsSync(join(from, 'vite'))) mkdirSync(join(from, '.vite-temp'), { recursive: true });
  } catch {
    // Then it could not outside the sandbox either.
  }
  const caches = PACKAGE_CACHES.filter((name) => lstatIfExists(from, name)?.isDirectory());
  return [readOnlyMount(at, from), ...caches.map((name) => emptyMount(join(at, name)))];
}

/** No mount shows the folder of a hidden check, or any part of it. */
function withoutHidden(mounts: Mount[], hidden: string[]): Mount[] {
  if (hidden.length === 0) return mounts;
  return mounts.flatMap((mount) => {
    const [flag = '', source] = mount.flags;
    if (!flag.endsWith('bind') || source === undefined) return mount;
    const from = realPath(source);
    if (anyContains(hidden, from)) return [];
    const inside = existingPaths(hidden).flatMap((folder) => pathInside(from, folder) ?? []);
    return [mount, ...inside.map((path) => emptyMount(join(mount.at, path)))];
  });
}

async function enter({ copy, policy, readable, mounts: extraMounts, home, data }: SandboxRequest) {
  const { rules } = copy.source;
  const given = home ? [...extraMounts, { at: homedir(), from: home, isWritable: true }] : extraMounts;
  const root = rules.root !== '/' && existsSync(rules.root) ? rules.root : FALLBACK_ROOT;
  await copy.extras.unlink();
  const opened = existingPaths([...policy.read, ...policy.write]);
  const extra = readable.filter(
    (path) =>
      !anyContains(SYSTEM_PATHS, path) && !readable.some((other) => other !== path && anyContains([other], path)),
  );
  const seesData =
    anyContains([...SYSTEM_PATHS, ...opened.map(realPath)], data) &&
    !anyContains([root, ...opened.filter((path) => anyContains([data], path))], data);
  /** A path of the user's folder may be named through a link, but is mounted where the copy is. */
  const place = (path: string) => {
    const inside = pathInside(rules.path, path);
    return inside === undefined ? path : join(root, inside);
  };
  const granted = (paths: string[], mount: typeof writableMount) =>
    existingPaths(paths).flatMap((path) => (place(path) === root ? [] : [mount(place(path), path)]));
  const mounts = [
    ...systemMounts(policy.network),
    ...extra.map((path) => readOnlyMount(path)),
    ...given.map(({ at, from, isWritable }) => (isWritable ? writableMount : readOnlyMount)(at, from)),
    ...(seesData ? [emptyMount(data)] : []),
    ...hoistedPackages(rules).flatMap((path) => sharedMounts(path, path)),
    writableMount(root, copy.folder),
    ...(await copy.extras.shared()).flatMap((each) => sharedMounts(join(root, each.path), join(each.root, each.path))),
    ...granted(policy.read, readOnlyMount),
    ...granted(policy.write, writableMount),
    ...protectedPaths(copy)
      .filter((path) => lstatIfExists(copy.folder, path))
      .map((path) => readOnlyMount(join(root, path), join(copy.folder, path))),
  ];

  // A mount follows links, and a role decides where those in the copy and in its caches lead.
  const mountPoints: string[] = [];
  const safe = mounts.filter(({ at }) => {
    const path = pathInside(root, at);
    if (!path) return true;
    if (nonFolderAncestor(copy.folder, path) || lstatIfExists(copy.folder, path)?.isSymbolicLink()) return false;
    if (!lstatIfExists(copy.folder, path)) mountPoints.push(path);
    return true;
  });
  for (const cache of given.filter(({ isWritable }) => isWritable)) {
    for (const path of safe.flatMap(({ at }) => pathInside(cache.at, at) || [])) {
      const link = nonFolderAncestor(cache.from, path) ?? path;
      if (link !== path || lstatIfExists(cache.from, path)?.isSymbolicLink()) await removePath(cache.from, link);
    }
  }
  const layout = withoutHidden(safe, rules.hidden)
    .sort((a, b) => mountDepth(a) - mountDepth(b))
    .flatMap(({ at, flags }) => [...flags, at]);
  return {
    prefix: [
      ...ISOLATION_ARGS,
      ...(policy.network ? ['--share-net'] : []),
      ...layout,
      ...['--remount-ro', '/', '--chdir', root, '--'],
    ],
    variables: { HOME: homedir(), TMPDIR: '/tmp' },
    async leave() {
      for (const path of mountPoints) if (!nonFolderAncestor(copy.folder, path)) await removePath(copy.folder, path);
      await copy.extras.link();
    },
  };
}

/** What bubblewrap prints when AppArmor lets it make a user namespace, and then denies it every capability there. */
const APPARMOR_SIGNS =
  /setting up [ug]id map: Permission denied|Failed RTM_NEW(ADDR|LINK)|Creating new namespace failed: Permission denied/;
const APPARMOR_ADVICE =
  'On Ubuntu 24.04 and later, AppArmor stops bubblewrap from using user namespaces. Allow it with ' +
  '`sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`, or for bubblewrap alone with the AppArmor profile in docs/workspace.md';

export const bubblewrap: Sandbox = {
  advice: (stderr) =>
    APPARMOR_SIGNS.test(stderr)
      ? APPARMOR_ADVICE
      : 'Install bubblewrap (apt install bubblewrap) and allow it to make user namespaces',
  probe: [...ISOLATION_ARGS, '--ro-bind', '/', '/', '--proc', '/proc', '--dev', '/dev', '/bin/sh', '-c', ':'],
  enter,
};
