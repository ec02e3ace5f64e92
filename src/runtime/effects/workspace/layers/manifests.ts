/** The files by which a project's tools are known. */
import type { WorkingCopy } from '../copy/copy.ts';

const MANIFEST_NAMES = [
  /(package|package-lock|npm-shrinkwrap|composer)\.json/,
  /pnpm-(lock|workspace)\.yaml/,
  /(yarn|bun|uv|poetry|pdm|Pipfile|Cargo|Gemfile|composer|mix)\.lock/,
  /\.npmrc|\.yarnrc(\.yml)?|\.python-version|Pipfile|Gemfile|mix\.exs|pom\.xml|setup\.(py|cfg)/,
  /(pyproject|Cargo|libs\.versions)\.toml/,
  /([^/]*requirements|constraints|requirements\/)[^/]*\.txt/,
  /go\.(mod|sum|work)/,
  /[^/]+\.(gradle|gradle\.kts|gemspec)/,
  /(gradle|gradle-wrapper|maven-wrapper)\.properties/,
];
const MANIFEST = new RegExp(`(^|/)(${MANIFEST_NAMES.map(({ source }) => source).join('|')})$`);

export const MANIFESTS = {
  go: /go\.mod$/,
  cargo: /Cargo\.toml$/,
  maven: /pom\.xml$/,
  gradle: /\.gradle(\.kts)?$/,
  node: /package\.json$/,
  pnpm: /pnpm-\w+\.yaml$/,
  yarn: /yarn\.lock$/,
  python: /pyproject\.toml$/,
};

/** A manifest or a lock file. */
export const isManifest = (path: string): boolean => MANIFEST.test(path);

export const hasManifest = (copy: WorkingCopy, name: RegExp): boolean =>
  copy.index.select(isManifest).some((path) => name.test(path));

/** Cargo builds in `target`, beside the outermost manifest or a workspace's. */
export const cargoTargets = ({ index }: WorkingCopy): string[] =>
  index
    .select(isManifest)
    .filter((path) => /(^|\/)Cargo\.toml$/.test(path))
    .map((path) => path.replace(/Cargo\.toml$/, 'target'))
    .filter((path) => !index.folders.has(path));
