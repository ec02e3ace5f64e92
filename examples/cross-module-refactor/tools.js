/** A tool of this project's own. It only reads, so it needs no approval, and is cached until the files change. */
import { readdir, readFile } from 'node:fs/promises';
import { dirname, join, normalize } from 'node:path';
import { z } from 'zod';

const findImporters = {
  name: 'find_importers',
  description:
    'Lists the import statements under src/ and test/ that name a file. Use it to learn what a change to that file ' +
    'can break. Not for finding calls: search for those.',
  parameters: z.object({ path: z.string().describe('The imported file, such as src/store.js') }),
  effect: 'read',
  cache: '10m',
  async run({ path }, { workspace }) {
    const importers = [];
    for (const folder of ['src', 'test']) {
      const names = await readdir(join(workspace, folder), { recursive: true });
      for (const file of names.filter((name) => name.endsWith('.js')).map((name) => join(folder, name))) {
        const source = await readFile(join(workspace, file), 'utf8');
        for (const found of source.matchAll(/^import\s+([^;'"]+?)\s+from\s+['"](\.[^'"]+)['"]/gm)) {
          if (join(dirname(file), found[2]) !== normalize(path)) continue;
          importers.push({ file, line: source.slice(0, found.index).split('\n').length, imports: found[1] });
        }
      }
    }
    return importers;
  },
};

export default { tools: [findImporters] };
