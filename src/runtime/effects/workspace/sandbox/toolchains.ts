/** The folders outside the system's own that this machine's compilers and interpreters live in. */
import { existsSync, readdirSync, readlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { pathInside, realPath } from '../paths.ts';

/** Version managers: the variable that moves each, its place in the home folder, and its parts that hold no keys. */
const VERSION_MANAGERS = [
  {
    variable: 'PYENV_ROOT',
    home: '.pyenv',
    parts: ['bin', 'libexec', 'plugins', 'pyenv.d', 'shims', 'version', 'versions'],
  },
  {
    variable: 'RBENV_ROOT',
    home: '.rbenv',
    parts: ['bin', 'libexec', 'plugins', 'rbenv.d', 'shims', 'version', 'versions'],
  },
  { variable: 'NVM_DIR', home: '.nvm', parts: ['versions'] },
  { variable: 'VOLTA_HOME', home: '.volta', parts: ['bin', 'tools'] },
  { variable: 'ASDF_DATA_DIR', home: '.asdf', parts: ['bin', 'lib', 'installs', 'plugins', 'shims'] },
  { variable: 'MISE_DATA_DIR', home: '.local/share/mise', parts: ['installs', 'shims'] },
  { variable: 'RUSTUP_HOME', home: '.rustup', parts: ['settings.toml', 'toolchains'] },
  { variable: 'CARGO_HOME', home: '.cargo', parts: ['bin', 'registry'] },
  { variable: 'GOPATH', home: 'go', parts: ['bin', 'pkg/mod'] },
  { variable: 'UV_PYTHON_INSTALL_DIR', home: '.local/share/uv/python', parts: ['.'] },
  { variable: 'UV_TOOL_DIR', home: '.local/share/uv/tools', parts: ['.'] },
  { variable: 'PIPX_HOME', home: '.local/share/pipx', parts: ['venvs', 'shared'] },
];

/** What a `bin` folder's programs need beside it. */
const TOOLCHAIN_FOLDERS = ['lib', 'lib64', 'libexec', 'include', 'pyvenv.cfg', 'Cellar', 'opt', 'conf/security'];
const SYSTEM_BIN = /^(\/usr)?\/s?bin$/;
/** What Go and Maven need as well, each known by a path of its own. */
const MORE_ENTRIES: [mark: string, entries: string[]][] = [
  ['pkg/tool', ['pkg', 'src', 'go.env', 'VERSION']],
  ['bin/m2.conf', ['boot', 'conf/logging']],
];

export interface Toolchains {
  folders: string[];
  /** What finds them: the search path, and where a manager was moved to. */
  variables: Record<string, string>;
}

function toolchainFoldersOf(bin: string): string[] {
  const prefix = dirname(bin);
  if (basename(bin) !== 'bin' || prefix === homedir()) return [];
  // A project that has its `bin` on the search path is no toolchain.
  if (['.git', 'package.json'].some((name) => existsSync(join(prefix, name))) && !existsSync(join(prefix, 'Cellar')))
    return [];
  const more = MORE_ENTRIES.flatMap(([mark, entries]) => (existsSync(join(prefix, mark)) ? entries : []));
  return [...TOOLCHAIN_FOLDERS, ...more].map((name) => join(prefix, name));
}

/** Installers such as Poetry's put a link on the search path, and the program with its libraries elsewhere. */
function linkedBinsOf(bin: string): string[] {
  if (SYSTEM_BIN.test(bin)) return [];
  try {
    const links = readdirSync(bin, { withFileTypes: true }).filter((entry) => entry.isSymbolicLink());
    const others = links.map(({ name }) => dirname(resolve(bin, readlinkSync(join(bin, name)))));
    const shown = ['/nix/store', ...toolchainFoldersOf(bin)];
    return [...new Set(others)].filter(
      (other) =>
        !shown.some((folder) => other.startsWith(`${folder}/`)) &&
        toolchainFoldersOf(other).some((each) => existsSync(each)),
    );
  } catch {
    return [];
  }
}

/** Leaves out any folder that contains one of the `hidden` folders, or is inside the workspace. */
export function findToolchains(hidden: [workspace: string, ...others: string[]]): Toolchains {
  const search = (process.env.PATH ?? '/usr/bin:/bin').split(':').filter((folder) => isAbsolute(folder));
  const bins = [...new Set([...search, dirname(process.execPath)])];
  const variables: Record<string, string> = { PATH: bins.join(':') };
  const managed = VERSION_MANAGERS.flatMap(({ variable, home, parts }) => {
    const usual = join(homedir(), home);
    const root = process.env[variable] || usual;
    if (root !== usual) variables[variable] = root;
    return parts.map((part) => join(root, part));
  });
  const candidates = [
    ...managed,
    join(homedir(), '.tool-versions'),
    ...[...bins, ...bins.flatMap(linkedBinsOf)].flatMap((bin) => [
      bin,
      ...toolchainFoldersOf(bin),
      ...toolchainFoldersOf(realPath(bin)),
    ]),
  ];
  const secret = [...hidden, realPath(homedir())];
  const folders = [...new Set(candidates)].filter((folder) => {
    if (!isAbsolute(folder) || !existsSync(folder) || existsSync(join(folder, '.env'))) return false;
    const real = realPath(folder);
    return pathInside(hidden[0], real) === undefined && secret.every((other) => pathInside(real, other) === undefined);
  });
  return { folders, variables };
}
