/**
 * Published projects, each with the lines of shell that fetch it into an empty folder, and a bug that its own tests
 * catch: in this file, the first text becomes the second. One that `runsByHand` needs nothing more installed.
 */

const npm = (name, to = '.') =>
  `mkdir -p ${to} && t=$(npm pack --silent ${name}) && tar xzf $t -C ${to} --strip-components=1 && rm $t`;

const pypi = (name, version) =>
  `pip download --quiet --no-deps --no-binary ${name} ${name}==${version} && tar xzf *.tar.gz --strip-components=1 && rm *.tar.gz`;

const maven = (artifact, kind, to) =>
  `mvn -q -B dependency:unpack -Dartifact=${artifact}:jar:${kind} -DoutputDirectory=${to} -DmarkersDirectory=target`;

const ignore = (...globs) => `printf '%s\\n' ${globs.map((glob) => `'${glob}'`).join(' ')} >> .gitignore`;

const COMMONS_CLI = {
  fetch: [
    maven('commons-cli:commons-cli:1.9.0', 'sources', 'src/main/java'),
    maven('commons-cli:commons-cli:1.9.0', 'test-sources', 'src/test/java'),
    'cp src/main/java/META-INF/maven/commons-cli/commons-cli/pom.xml src/main/java/META-INF/*.txt .',
    'mkdir -p src/test/resources/org/apache/commons/cli',
    'mv src/test/java/org/apache/commons/cli/*.file src/test/resources/org/apache/commons/cli',
    'rm -rf target src/*/java/META-INF',
    ignore('target'),
  ],
  bug: ['src/main/java/org/apache/commons/cli/Util.java', 'return str.substring(2);', 'return str.substring(1);'],
};
const GRADLE_BUILD = `plugins { id 'java' }
repositories { mavenCentral() }
dependencies {
  testImplementation 'org.junit.jupiter:junit-jupiter:5.11.0', 'commons-io:commons-io:2.16.1', 'org.mockito:mockito-core:4.11.0'
  testRuntimeOnly 'org.junit.platform:junit-platform-launcher'
}
test { useJUnitPlatform() }`;
const MONOREPO = {
  name: 'fastq 1.17.1 with reusify 1.0.4',
  tools: ['npm install --prefix "$TOOLS" --global pnpm@9'],
  fetch: [
    npm('fastq@1.17.1', 'packages/fastq'),
    npm('reusify@1.0.4', 'packages/reusify'),
    `echo '{"private": true}' > package.json`,
    `echo 'packages: [packages/*]' > pnpm-workspace.yaml`,
    'echo link-workspace-packages=true > .npmrc',
    ignore('node_modules', '.nyc_output'),
  ],
  bug: ['packages/reusify/reusify.js', 'return current', 'return null'],
};
const CACHETOOLS = {
  fetch: [pypi('cachetools', '5.5.0'), ignore('__pycache__', '*.egg-info', '.venv')],
  bug: ['src/cachetools/__init__.py', 'return self.__maxsize', 'return self.__maxsize + 1'],
};

export const PROJECTS = [
  {
    name: 'split2 4.2.0',
    stack: 'npm, nothing installed',
    fetch: [npm('split2@4.2.0'), ignore('node_modules', '.nyc_output')],
    bug: ['index.js', '.length > this.maxLength', '.length < this.maxLength'],
  },
  {
    name: 'fastq 1.17.1',
    stack: 'yarn, installed by its user',
    runsByHand: true,
    tools: ['npm install --prefix "$TOOLS" --global yarn@1'],
    fetch: [npm('fastq@1.17.1'), ignore('node_modules', '.nyc_output'), 'yarn install --silent --ignore-scripts'],
    bug: ['queue.js', 'return _running === 0 &&', 'return _running !== 0 &&'],
  },
  { name: 'cachetools 5.5.0', stack: 'pip, nothing installed', ...CACHETOOLS },
  {
    name: 'humanize 4.11.0',
    stack: 'pip, an editable install in `venv/`, a generated `_version.py`',
    runsByHand: true,
    fetch: [
      pypi('humanize', '4.11.0'),
      'python3 -m venv venv',
      'venv/bin/pip install --quiet -e ".[tests]"',
      'sh scripts/generate-translation-binaries.sh || true',
    ],
    bug: ['src/humanize/filesize.py', 'base = 1024 if', 'base = 1000 if'],
  },
  {
    name: 'cobra 1.8.1',
    stack: 'Go',
    runsByHand: true,
    fetch: [
      'go mod download github.com/spf13/cobra@v1.8.1',
      'cp -R "$(go env GOMODCACHE)/github.com/spf13/cobra@v1.8.1/." .',
      'chmod -R u+w .',
    ],
    bug: ['args.go', 'if len(args) < n {', 'if len(args) <= n {'],
  },
  {
    name: 'semver 1.0.23',
    stack: 'Cargo, with an ignored `Cargo.lock`',
    runsByHand: true,
    fetch: [
      'cargo info --quiet semver@1.0.23',
      'tar xzf "$(printenv CARGO_HOME || echo ~/.cargo)"/registry/cache/*/semver-1.0.23.crate --strip-components=1',
      ignore('target', 'Cargo.lock'),
      'cargo generate-lockfile --quiet',
    ],
    bug: ['src/eval.rs', 'if ver.major != cmp.major {', 'if ver.major == cmp.major {'],
  },
  { name: 'commons-cli 1.9.0', stack: 'Maven', runsByHand: true, ...COMMONS_CLI },
  {
    name: 'commons-cli 1.9.0',
    stack: 'Gradle, with a build file written for it',
    fetch: [...COMMONS_CLI.fetch, 'rm pom.xml', `echo "${GRADLE_BUILD}" > build.gradle`, ignore('build', '.gradle')],
    bug: COMMONS_CLI.bug,
  },
  {
    ...MONOREPO,
    stack: 'A pnpm monorepo, put together from the two',
    runsByHand: true,
    fetch: [...MONOREPO.fetch, 'pnpm install --silent --ignore-scripts'],
  },
  { ...MONOREPO, stack: 'The same, nothing installed' },
  ...['uv', 'poetry'].map((tool) => ({
    name: 'cachetools 5.5.0',
    stack: `${tool}, with a manifest written for it`,
    tools: [
      `python3 -m venv "$TOOLS/${tool}"`,
      `"$TOOLS/${tool}/bin/pip" install --quiet ${tool}`,
      `ln -s "$TOOLS/${tool}/bin/${tool}" "$TOOLS/bin"`,
    ],
    fetch: [
      ...CACHETOOLS.fetch,
      'rm setup.cfg setup.py',
      `printf '[project]\\nname = "cachetools"\\nversion = "5.5.0"\\nrequires-python = ">=3.9"\\n' >> pyproject.toml`,
      `POETRY_VIRTUALENVS_CREATE=false ${tool} lock --quiet`,
    ],
    bug: CACHETOOLS.bug,
  })),
];
