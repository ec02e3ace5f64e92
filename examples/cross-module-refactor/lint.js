/** Fails on each line in src that takes a callback or wraps one in a promise. */
import { readdirSync, readFileSync } from 'node:fs';

for (const name of readdirSync('src', { recursive: true }).filter((each) => each.endsWith('.js'))) {
  for (const [index, line] of readFileSync(`src/${name}`, 'utf8').split('\n').entries()) {
    if (!/\bcallback[(,)]|new Promise\(/.test(line)) continue;
    console.error(`src/${name}:${index + 1}: use async and await here`);
    process.exitCode = 1;
  }
}
