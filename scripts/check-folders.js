/**
 * The two import rules that Biome cannot state: sibling folders form no cycle, and the runtime's layers do not import
 * the files above them, at its root. A folder that biome.json exempts from `noImportCycles` is exempt here too.
 */
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path/posix';

const RUNTIME = 'src/runtime';

const exempt = JSON.parse(readFileSync('biome.json', 'utf8'))
  .overrides.filter(({ linter }) => linter?.rules.suspicious?.noImportCycles === 'off')
  .flatMap(({ includes }) => includes.map((glob) => glob.replace('**', '')));
const files = readdirSync('src', { recursive: true })
  .map((path) => join('src', path))
  .filter((path) => /\.tsx?$/.test(path) && !exempt.some((folder) => path.startsWith(folder)));

const problems = [];
/** By folder: the sibling folders that it imports, each with one import as an example. */
const imports = new Map();
for (const file of files) {
  for (const [, specifier] of readFileSync(file, 'utf8').matchAll(/(?:from |import ?\(?)'(\.[^']+)'/g)) {
    const target = join(dirname(file), specifier);
    if (dirname(target) === RUNTIME && dirname(file).startsWith(`${RUNTIME}/`))
      problems.push(`${file} imports ${target}, which is above it.`);
    const [from, to] = [file, target].map((path) => dirname(path).split('/'));
    const depth = from.findIndex((name, index) => name !== to[index]);
    if (depth < 0 || depth >= to.length) continue;
    const [folder, sibling] = [from, to].map((names) => names.slice(0, depth + 1).join('/'));
    imports.set(folder, (imports.get(folder) ?? new Map()).set(sibling, `${file} imports ${target}`));
  }
}

const visited = new Set();
function visit(folder, path) {
  if (path.includes(folder)) {
    const cycle = path.slice(path.indexOf(folder));
    const steps = cycle.map((from, index) => imports.get(from).get(cycle[index + 1] ?? folder));
    problems.push(`These imports make a cycle of folders:\n  ${steps.join('\n  ')}`);
  }
  if (visited.has(folder)) return;
  visited.add(folder);
  for (const sibling of imports.get(folder)?.keys() ?? []) visit(sibling, [...path, folder]);
}
for (const folder of imports.keys()) visit(folder, []);

for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
