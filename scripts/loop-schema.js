/** Writes `loop.schema.json`, which gives editors the keys of a loop file. Run it after a build. */
import { writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { IGNORED_KEY, LoopFile } from '../dist/protocol/loop-file.js';

export const schema = {
  title: 'Loopwright loop file',
  ...z.toJSONSchema(LoopFile, { io: 'input', target: 'draft-7' }),
  patternProperties: { [IGNORED_KEY.source]: {} },
};

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  writeFileSync(new URL('../loop.schema.json', import.meta.url), `${JSON.stringify(schema, null, 2)}\n`);
}
