/** The parts of each manifest that decide how tests run, or what an install runs. The rest is the worker's to change. */
import { isDeepStrictEqual } from 'node:util';
import { DomUtils, parseDocument } from 'htmlparser2';
import { parse, stringify } from 'smol-toml';
import { isObject } from '../../../../protocol/json.ts';

/** Gives `target` with those parts as `donor` has them, and unchanged if they are the same. Throws if it cannot read one. */
export type Graft = (target: string, donor: string) => string;

type Table = Record<string, unknown>;

function setPath(table: Table, [key = '', ...rest]: string[], value: unknown): void {
  if (rest.length === 0) {
    if (value === undefined) delete table[key];
    else table[key] = value;
    return;
  }
  const inner = table[key] ?? (value === undefined ? undefined : {});
  if (!isObject(inner)) return;
  table[key] = inner;
  setPath(inner, rest, value);
}

const valueAt = (table: unknown, path: string[]) =>
  path.reduce((at, key) => (isObject(at) ? at[key] : undefined), table);

const keys =
  (read: (text: string) => Table, write: (table: Table) => string, names: string): Graft =>
  (target, donor) => {
    const [to, from] = [read(target), read(donor)];
    const paths = names.split(' ').map((name) => name.split('.'));
    const changed = paths.filter((path) => !isDeepStrictEqual(valueAt(to, path), valueAt(from, path)));
    for (const path of changed) setPath(to, path, valueAt(from, path));
    return changed.length > 0 ? write(to) : target;
  };

const json = (names: string) =>
  keys(
    (text) => JSON.parse(text || '{}'),
    (table) => `${JSON.stringify(table, null, 2)}\n`,
    names,
  );
const toml = (names: string) => keys(parse, stringify, names);

const PYTHON_SECTIONS =
  /^\[(tool:pytest|aliases|flake8|mypy.*|coverage:.*|tox:.*|options\.entry_points)\].*(\n(?!\[).*)*\n?/gm;

const setupCfg: Graft = (target, donor) => {
  const [own, given] = [target, donor].map((text) => (text.match(PYTHON_SECTIONS) ?? []).map((part) => part.trim()));
  return isDeepStrictEqual(own, given) ? target : [target.replace(PYTHON_SECTIONS, ''), ...(given ?? [])].join('\n');
};

/** Its plugins, its profiles, and the properties that turn tests off. */
const pom: Graft = (target, donor) => {
  const partsOf = (text: string) => {
    const childrenOf = (node?: { children: Parameters<typeof DomUtils.isTag>[0][] }) =>
      node?.children.filter(DomUtils.isTag) ?? [];
    const top = childrenOf(
      childrenOf(parseDocument(text, { xmlMode: true, withStartIndices: true, withEndIndices: true }))[0],
    );
    const properties = childrenOf(top.find(({ name }) => name === 'properties'));
    const parts = [
      ...top.filter(({ name }) => name === 'build' || name === 'profiles'),
      ...properties.filter(({ name }) => /skip|test|surefire|groups|argLine/i.test(name) && !/version$/i.test(name)),
    ];
    return parts.map((node) => ({
      text: text.slice(Number(node.startIndex), Number(node.endIndex) + 1),
      isProperty: properties.includes(node),
    }));
  };
  const [own, given] = [partsOf(target), partsOf(donor)];
  if (isDeepStrictEqual(own, given)) return target;
  const joined = (wanted: boolean) =>
    given.flatMap(({ text, isProperty }) => (isProperty === wanted ? text : [])).join('\n');
  const rest = own.reduce((text, part) => text.replace(part.text, ''), target);
  const properties = /<\/properties>/.test(rest) ? '' : '<properties></properties>';
  return rest
    .replace('</project>', `${properties}</project>`)
    .replace('</properties>', (end) => joined(true) + end)
    .replace('</project>', (end) => joined(false) + end);
};

const GRADLE_DEPENDENCIES = /^dependencies *\{[\s\S]*?^\}/gm;

/** A build script is a program, so all of it counts but its dependencies. */
const gradle: Graft = (target, donor) => {
  const [own, given] = [target, donor].map((text) => text.replace(GRADLE_DEPENDENCIES, '').trim());
  return own === given ? target : [given, ...(target.match(GRADLE_DEPENDENCIES) ?? [])].join('\n');
};

/** By a file's last name. */
export const TEST_SETTINGS: ReadonlyMap<string, Graft> = new Map([
  ['package.json', json('scripts jest mocha ava vitest tap c8 nyc babel eslintConfig')],
  [
    'pyproject.toml',
    toml(
      'tool.pytest tool.coverage tool.tox tool.hatch.envs tool.poe tool.pdm.scripts tool.ruff tool.mypy project.entry-points.pytest11 tool.poetry.plugins.pytest11',
    ),
  ],
  ['setup.cfg', setupCfg],
  ['Cargo.toml', toml('test lib.test lib.doctest lib.harness package.autotests profile.test profile.dev lints')],
  ['pom.xml', pom],
  ['build.gradle', gradle],
  ['build.gradle.kts', gradle],
]);

const wholeFile: Graft = (_, donor) => donor;
const LIFECYCLE = ['install', 'prepare'].flatMap((name) => [`pre${name}`, name, `post${name}`]);

export const INSTALL_SCRIPTS: ReadonlyMap<string, Graft> = new Map([
  [
    'package.json',
    json([...LIFECYCLE, 'prepublish', 'dependencies', 'pnpm:devPreinstall'].map((name) => `scripts.${name}`).join(' ')),
  ],
  [
    'pyproject.toml',
    toml('build-system.build-backend build-system.backend-path tool.hatch.build.hooks tool.poetry.build'),
  ],
  ['pom.xml', pom],
  ['build.gradle', gradle],
  ['build.gradle.kts', gradle],
  ...[
    'setup.py',
    'hatch_build.py',
    'binding.gyp',
    '.pnpmfile.cjs',
    '.npmrc',
    '.yarnrc',
    '.yarnrc.yml',
    'mvnw',
    'gradlew',
  ].map((name): [string, Graft] => [name, wholeFile]),
]);
