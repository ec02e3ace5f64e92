/** The macOS sandbox: a `sandbox-exec` profile that denies all but what is listed. */
import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { lstatIfExists, nonFolderAncestor, pathInside, realPath } from '../paths.ts';
import { hoistedPackages } from '../shared.ts';
import { protectedPaths, type Sandbox, type SandboxRequest } from './confinement.ts';

const SANDBOX_EXEC = '/usr/bin/sandbox-exec';
const SYSTEM_PATHS = [
  ...[
    '/usr',
    '/bin',
    '/sbin',
    '/System/Library',
    '/System/Cryptexes',
    '/System/Volumes/Preboot/Cryptexes',
    '/opt/homebrew',
  ],
  ...['/Library/Apple', '/Library/Developer', '/Library/Frameworks', '/Library/Java', '/Applications/Xcode.app'],
  ...[
    '/private/etc/hosts',
    '/private/etc/passwd',
    '/private/etc/protocols',
    '/private/etc/services',
    '/private/etc/ssl',
  ],
  ...['/private/var/db/dyld', '/private/var/db/timezone', '/private/var/select', '/dev/random', '/dev/urandom'],
];
const DEVICES = ['/dev/null', '/dev/zero', '/dev/fd', '/dev/dtracehelper'];
const BASE_RULES = [
  '(version 1)',
  '(deny default)',
  '(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem)',
  '(allow signal process-info* (target same-sandbox))',
  '(allow file-read-data (literal "/"))',
  '(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))',
];
const NETWORK_RULES = [
  '(allow system-socket)',
  '(allow network-bind network-inbound (local ip))',
  '(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))',
  '(allow file-read* (literal "/private/var/run/resolv.conf"))',
  '(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration"))',
];

async function enter({ copy, policy, readable, mounts, ports = [], data, scratch, home = scratch }: SandboxRequest) {
  const { rules } = copy.source;
  const shared = (await copy.extras.shared()).map(({ root, path }) => join(root, path));
  // Nothing can be mounted, so the home folder gets links.
  for (const { at, from } of mounts) {
    const path = pathInside(homedir(), at);
    if (!path || nonFolderAncestor(home, path) || lstatIfExists(home, path)) continue;
    mkdirSync(dirname(join(home, path)), { recursive: true });
    symlinkSync(from, join(home, path));
  }
  const mounted = (isWritable: boolean) =>
    mounts.flatMap((each) => (Boolean(each.isWritable) === isWritable ? each.from : []));
  // Paths go in as parameters, so that none can be read as part of the profile.
  const parameters: string[] = [];
  const rule = (what: string, paths: string[]) =>
    paths.map((path) => `(${what} (subpath (param "P${parameters.push(realPath(path)) - 1}")))`);
  // Of two rules that match, the later wins.
  const profile = [
    ...BASE_RULES,
    ...(policy.network ? NETWORK_RULES : []),
    ...ports.flatMap((port) => ['(allow system-socket)', `(allow network-outbound (remote ip "localhost:${port}"))`]),
    ...rule('allow file-read*', [...SYSTEM_PATHS, ...policy.read]),
    ...rule('deny file-read-data', [rules.root, data]),
    ...rule('allow file-read*', [...readable, ...shared, ...hoistedPackages(rules), ...mounted(false), copy.home]),
    ...rule(
      'allow file-read*',
      policy.read.filter((path) => realPath(path).startsWith(`${rules.root}/`)),
    ),
    ...rule('allow file-read* file-write*', [
      ...DEVICES,
      copy.folder,
      ...new Set([scratch, home]),
      ...mounted(true),
      ...policy.write,
    ]),
    ...rule('deny file-read-data file-write*', rules.hidden),
    ...rule(
      'deny file-write*',
      protectedPaths(copy).map((path) => join(copy.folder, path)),
    ),
  ];
  // The home folder is elsewhere here, so a manager that looks in it has to be told.
  const rustup = process.env.RUSTUP_HOME ?? join(homedir(), '.rustup');
  const definitions = parameters.flatMap((path, index) => ['-D', `P${index}=${path}`]);
  return {
    prefix: [SANDBOX_EXEC, '-p', profile.join('\n'), ...definitions],
    variables: { HOME: home, TMPDIR: scratch, ...(existsSync(rustup) && { RUSTUP_HOME: rustup }) },
  };
}

export const seatbelt: Sandbox = {
  advice: () => 'Run it outside any other sandbox',
  probe: [SANDBOX_EXEC, '-p', '(version 1) (allow default)', '/usr/bin/true'],
  enter,
};
