/** Reports from node:test, Vitest and Jest. */
import type { Reporter } from './reporter.ts';

/** Each process writes a file of its own, since a monorepo starts many. */
const NEW_REPORT = "join(process.env.LOOP_REPORTS, process.pid + '-' + Date.now())";

const NODE_TEST_REPORTER = `
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { junit } from 'node:test/reporters';
export default async function* (events) {
  let xml = '';
  for await (const part of junit(events)) xml += part;
  writeFileSync(${NEW_REPORT}, xml);
}`;

const JEST_AND_VITEST_HOOK = `
const { basename, join } = require('node:path');
const runner = basename(process.argv[1] ?? '').replace(/\\.m?js$/, '');
if (process.env.LOOP_REPORTS && (runner === 'jest' || runner === 'vitest')) {
  const file = ${NEW_REPORT};
  const flags = runner === 'jest' ? ['--json', '--outputFile=' + file] : ['--reporter=default', '--reporter=json', '--outputFile.json=' + file];
  process.argv.splice(process.argv.includes('--') ? process.argv.indexOf('--') : process.argv.length, 0, ...flags);
}`;

/** Stands in for `node` under a script that sets NODE_OPTIONS itself, as Jest needs for ES modules. */
const NODE_SHIM = `#!/bin/sh
case "$NODE_OPTIONS" in *"$LOOP_NODE_OPTIONS"*) ;; *) export NODE_OPTIONS="$NODE_OPTIONS $LOOP_NODE_OPTIONS" ;; esac
exec "$LOOP_NODE" "$@"
`;
const USE_SHIM = 'LOOP_NODE=$(command -v node) && export LOOP_NODE PATH="$LOOP_REPORTS/../bin:$PATH"';

export const node: Reporter = {
  files: { 'reporter.mjs': NODE_TEST_REPORTER, 'hook.cjs': JEST_AND_VITEST_HOOK, 'bin/node': NODE_SHIM },
  prelude(commands) {
    // Node wants as many destinations as reporters, once there are two.
    const own = /--test-reporter[= ]/.test(commands);
    const destination = '--test-reporter-destination=stdout';
    const shown = own ? '' : '--test-reporter=spec';
    const where = commands.includes('--test-reporter-destination') ? '' : destination;
    const file = (name: string) => `\\"$LOOP_REPORTS/../${name}\\"`;
    return [
      `export LOOP_NODE_OPTIONS="--require ${file('hook.cjs')} --test-reporter=${file('reporter.mjs')} ${destination} ${shown} ${where}"`,
      'export NODE_OPTIONS="$NODE_OPTIONS $LOOP_NODE_OPTIONS"',
      ...(commands.includes('NODE_OPTIONS=') ? [USE_SHIM] : []),
    ].join('; ');
  },
};
