/** Fails on any top-level block in src that is longer than the limit. */
import { readdirSync, readFileSync } from 'node:fs';

const MAX_LINES = 15;

for (const name of readdirSync('src', { recursive: true }).filter((each) => each.endsWith('.js'))) {
  const source = readFileSync(`src/${name}`, 'utf8');
  for (const block of source.matchAll(/^\w.*\{\r?$[\s\S]*?^\}/gm)) {
    const length = block[0].split('\n').length;
    if (length <= MAX_LINES) continue;
    const line = source.slice(0, block.index).split('\n').length;
    console.error(`src/${name}:${line}: this block has ${length} lines, and the limit is ${MAX_LINES}`);
    process.exitCode = 1;
  }
}
