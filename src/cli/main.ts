#!/usr/bin/env node
/** The `loopwright` command. */

/**
 * Loading modules is most of a short command's time, so these run from a bundle. The others may load a user's code, which
 * must meet the same copy of the library and of zod.
 */
const BUNDLED_COMMANDS = ['list', 'show', 'status', 'stats', 'tail', 'answer', 'signal', 'feedback', 'cancel', 'retry'];

await import(
  BUNDLED_COMMANDS.includes(process.argv[2] ?? '') ? new URL('bundle/start.mjs', import.meta.url).href : './start.js'
);
