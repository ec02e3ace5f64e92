/**
 * Installs what the tests need and is missing: system packages, a current nats-server, Python's NATS client, the last
 * release, and the embedding model.
 */
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { pino } from 'pino';
import { CHROMIUMS, CURRENT_SERVER, findProgram, PYTHON, RELEASE, RELEASE_COMMIT } from '../test/support/programs.js';

const succeeds = (program, ...args) => spawnSync(program, args, { stdio: 'ignore' }).status === 0;
const linux = process.platform === 'linux';
const debian = linux && succeeds('grep', '-qx', 'ID=debian', '/etc/os-release');

const PACKAGES = [
  { apt: 'nats-server', brew: 'nats-server', present: () => findProgram('nats-server') },
  { apt: 'bubblewrap', present: () => findProgram('bwrap') },
  { apt: 'iproute2', present: () => findProgram('ip') },
  { apt: 'openssl', brew: 'openssl', present: () => findProgram('openssl') },
  debian
    ? { apt: 'chromium-headless-shell', present: () => findProgram('chromium-headless-shell') }
    : { apt: 'chromium', brew: 'chromium', present: () => CHROMIUMS.some(findProgram) },
  {
    apt: 'python3-venv',
    brew: 'python',
    present: () => existsSync(PYTHON) || succeeds('python3', '-c', 'import ensurepip'),
  },
  { apt: 'golang-go', brew: 'go', present: () => existsSync(CURRENT_SERVER) || findProgram('go') },
];

function run(argv, env, cwd) {
  console.log(`  $ ${argv.join(' ')}`);
  execFileSync(argv[0], argv.slice(1), { stdio: 'inherit', env: { ...process.env, ...env }, cwd });
}

function installPackages() {
  const manager = linux ? 'apt' : 'brew';
  const names = PACKAGES.filter((each) => each[manager] && !each.present()).map((each) => each[manager]);
  if (names.length === 0) return;
  console.log(`The tests need these system packages: ${names.join(', ')}.`);
  if (!findProgram(linux ? 'apt-get' : 'brew')) throw new Error('Install them with your package manager.');
  if (!linux) return run(['brew', 'install', ...names]);
  const apt = [...(process.getuid() === 0 ? [] : ['sudo']), 'env', 'DEBIAN_FRONTEND=noninteractive', 'apt-get', '-qq'];
  run([...apt, 'update']);
  run([...apt, 'install', '-y', '--no-install-recommends', ...names]);
}

/** A release may need a newer Go than the one installed, so this takes the newest that builds. */
function installServer() {
  if (existsSync(CURRENT_SERVER)) return;
  console.log(`Building a current nats-server into ${CURRENT_SERVER}. It takes a minute or two, once.`);
  const module = 'github.com/nats-io/nats-server/v2';
  const listed = execFileSync('go', ['list', '-m', '-versions', module], { encoding: 'utf8' }).split(/\s+/);
  const releases = listed.filter((version) => /^v[\d.]+$/.test(version)).reverse();
  for (const release of releases.slice(0, 8)) {
    try {
      return run(['go', 'install', `${module}@${release}`], { GOBIN: dirname(CURRENT_SERVER), CGO_ENABLED: '0' });
    } catch {
      console.log(`  ${release} does not build here.`);
    }
  }
  throw new Error(`Install a newer Go, or put a nats-server of version 2.10.27 or later at ${CURRENT_SERVER}.`);
}

function installPython() {
  const environment = dirname(dirname(PYTHON));
  const finished = join(environment, 'finished');
  if (existsSync(finished) && existsSync(PYTHON)) return;
  console.log(`Making a Python environment with nats-py in ${environment}.`);
  rmSync(environment, { recursive: true, force: true });
  run(['python3', '-m', 'venv', environment]);
  run([PYTHON, '-m', 'pip', 'install', '--quiet', '--disable-pip-version-check', 'nats-py']);
  writeFileSync(finished, '');
}

/** From this repository's history, with its own lock file. `npm ci` builds it too. */
function installRelease() {
  const finished = join(RELEASE, 'finished');
  if (existsSync(finished)) return;
  const root = fileURLToPath(new URL('..', import.meta.url));
  if (!succeeds('git', '-C', root, 'cat-file', '-e', RELEASE_COMMIT))
    throw new Error(`The upgrade tests need commit ${RELEASE_COMMIT}. In a shallow clone, run: git fetch --unshallow`);
  console.log(`Building the release ${RELEASE_COMMIT} in ${RELEASE}.`);
  rmSync(RELEASE, { recursive: true, force: true });
  mkdirSync(RELEASE, { recursive: true });
  const archive = join(RELEASE, 'source.tar');
  run(['git', '-C', root, 'archive', '--output', archive, RELEASE_COMMIT]);
  run(['tar', '-xf', archive, '-C', RELEASE]);
  // npm hands its own settings down, and this one would point the install at this project.
  run(['npm', 'ci', '--include=dev', '--no-audit', '--no-fund'], { npm_config_local_prefix: RELEASE }, RELEASE);
  writeFileSync(finished, '');
}

async function installEmbeddingModel() {
  const { DEFAULT_MODEL, openEmbedder } = await import('../dist/runtime/effects/memory/embedder/embedder.js');
  const log = pino({ level: 'silent' });
  const embedder = openEmbedder(DEFAULT_MODEL, { env: process.env, log, notify: console.log, warn: console.error });
  if (!(await embedder.identify().finally(() => embedder.close()))) throw new Error(`${DEFAULT_MODEL} is missing.`);
}

try {
  mkdirSync(dirname(CURRENT_SERVER), { recursive: true });
  installPackages();
  installPython();
  installServer();
  installRelease();
  await installEmbeddingModel();
} catch (error) {
  console.error(`The tests' tools are not all installed. ${error.message}`);
  process.exitCode = 1;
}
