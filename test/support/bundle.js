/**
 * The tests that start the command again and again run it from a bundle, whatever the command. The tests of the package,
 * the demo, upgrades and what is loaded run `dist` itself.
 */
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const BUNDLE_FOLDER = fileURLToPath(new URL('../../node_modules/.cache/loopwright-command', import.meta.url));
export const BUNDLED_MAIN = join(BUNDLE_FOLDER, 'start.mjs');
