/**
 * The Linux sandbox. It starts from an empty root, and mounts the copy where the user's folder is, so that links,
 * virtual environments and editable installs which name that folder reach the edited code.
 */
import { existsSync, mkdirSync, readdirSync, readlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { remove } from '../disk.ts';
import { obstacleAbove, realPath, statOf, within } from '../paths.ts';
import { hoistedPackages } from '../shared.ts';
import { type Confinement, protectedPaths, type Sandbox } from './confinement.ts';

/** Without `--cap-drop`, root could mount a read-only folder again as writable. */
const ISOLATION = ['bwrap', '--unshare-all', '--cap-drop', 'ALL', '--die-with-parent', '--new-session'];
const SYSTEM = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/nix/store', '/sys/devices/system/cpu'];
/** Where people keep their own things within the system's folders. */
const NOT_SYSTEM = ['/usr/src', '/usr/etc', '/usr/local/etc', '/usr/local/src'];
/** The parts of /etc that programs need. The rest may hold keys. */
const SETTINGS =
  /^(alternatives|ca-certificates|fonts|group|hosts|java.*|ld[.-].*|localtime|mime\.types|nsswitch\.conf|os-release|passwd|perl|php|protocols|python.*|services|timezone)$/;
const CERTIFICATES = [
  '/etc/ssl/certs',
  '/etc/ssl/cert.pem',
  '/etc/ssl/openssl.cnf',
  '/etc/pki/tls/certs',
  '/etc/pki/ca-trust',
];
/** Build tools write here, and some fail if they cannot. Each is empty at the start, and thrown away. */
const PACKAGE_CACHES = ['.cache', '.vite', '.vite-temp'];
/** For a machine that does not have the user's folder. */
const ELSEWHERE = '/workspace';

interface Mount {
  at: string;
  flags: string[];
}

const readOnly = (at: string, from = at): Mount => ({ at, flags: ['--ro-bind', from] });
const writable = (at: string, from = at): Mount => ({ at, flags: ['--bind', from] });
const empty = (at: string): Mount => ({ at, flags: ['--tmpfs'] });
const existing = (paths: string[]) => paths.filter((path) => existsSync(path));
const holds = (folders: string[], path: string) => folders.some((folder) => within(folder, path) !== undefined);
const depthOf = ({ at }: Mount) => at.split('/').filter(Boolean).length;

function systemMounts(network: boolean): Mount[] {
  const settings = readdirSync('/etc').filter((name) => SETTINGS.test(name) || (network && name === 'resolv.conf'));
  return [
    ...existing(SYSTEM).map((at) =>
      statOf(at, '')?.isSymbolicLink() ? { at, flags: ['--symlink', readlinkSync(at)] } : readOnly(at),
    ),
    ...existing([...settings.map((name) => `/etc/${name}`), ...CERTIFICATES]).map((at) => readOnly(at)),
    ...existing(NOT_SYSTEM)
      .filter((at) => realPath(at) === at)
      .map(empty),
    { at: '/proc', flags: ['--proc'] },
    { at: '/dev', flags: ['--dev'] },
    ...[...new Set(['/tmp', '/var/tmp', homedir()])].filter((at) => at !== '/').map(empty),
  ];
}

function sharedMounts(at: string, original: string): Mount[] {
  const from = realPath(original);
  if (!at.endsWith('/node_modules')) return [readOnly(at, from)];
  try {
    // Vite cannot load its settings without this folder, and a mount needs it to be there.
    if (existsSync(join(from, 'vite'))) mkdirSync(join(from, '.vite-temp'), { recursive: true });
  } catch {
    // Then it could not outside the sandbox either.
  }
  const caches = PACKAGE_CACHES.filter((name) => statOf(from, name)?.isDirectory());
  return [readOnly(at, from), ...caches.map((name) => empty(join(at, name)))];
}

async function enter({ copy, policy, readable, data }: Confinement) {
  const { rules } = copy.source;
  const root = rules.root !== '/' && existsSync(rules.root) ? rules.root : ELSEWHERE;
  await copy.hideShared();
  const opened = existing([...policy.read, ...policy.write]);
  const extra = readable.filter(
    (path) => !holds(SYSTEM, path) && !readable.some((other) => other !== path && holds([other], path)),
  );
  const seesData =
    holds([...SYSTEM, ...opened.map(realPath)], data) &&
    !holds([root, ...opened.filter((path) => holds([data], path))], data);
  /** A path of the user's folder may be named through a link, but is mounted where the copy is. */
  const place = (path: string) => {
    const inside = within(rules.path, path);
    return inside === undefined ? path : join(root, inside);
  };
  const granted = (paths: string[], mount: typeof readOnly) =>
    existing(paths).flatMap((path) => (place(path) === root ? [] : [mount(place(path), path)]));
  const mounts = [
    ...systemMounts(policy.network),
    ...extra.map((path) => readOnly(path)),
    ...(seesData ? [empty(data)] : []),
    ...hoistedPackages(rules).flatMap((path) => sharedMounts(path, path)),
    writable(root, copy.folder),
    ...(await copy.source.shared(true)).flatMap((path) => sharedMounts(join(root, path), join(rules.root, path))),
    ...granted(policy.read, readOnly),
    ...granted(policy.write, writable),
    ...protectedPaths(copy)
      .filter((path) => statOf(copy.folder, path))
      .map((path) => readOnly(join(root, path), join(copy.folder, path))),
  ];

  // A mount follows links, and a role decides where those in the copy lead.
  const mountPoints: string[] = [];
  const safe = mounts.filter(({ at }) => {
    const path = within(root, at);
    if (!path) return true;
    if (obstacleAbove(copy.folder, path) || statOf(copy.folder, path)?.isSymbolicLink()) return false;
    if (!statOf(copy.folder, path)) mountPoints.push(path);
    return true;
  });
  const layout = safe.sort((a, b) => depthOf(a) - depthOf(b)).flatMap(({ at, flags }) => [...flags, at]);
  return {
    prefix: [
      ...ISOLATION,
      ...(policy.network ? ['--share-net'] : []),
      ...layout,
      ...['--remount-ro', '/', '--chdir', root, '--'],
    ],
    variables: { HOME: homedir(), TMPDIR: '/tmp' },
    async leave() {
      for (const path of mountPoints) if (!obstacleAbove(copy.folder, path)) await remove(copy.folder, path);
      await copy.showShared();
    },
  };
}

export const bubblewrap: Sandbox = {
  advice: 'Install bubblewrap (apt install bubblewrap) and allow it to make user namespaces',
  probe: [...ISOLATION, '--ro-bind', '/', '/', '--proc', '/proc', '--dev', '/dev', '/bin/sh', '-c', ':'],
  enter,
};
