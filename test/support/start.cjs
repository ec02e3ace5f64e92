/** Runs the bundle beside it, with the code that earlier runs compiled. Node 20 keeps no such cache itself. */
const { existsSync, readFileSync, renameSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { setFlagsFromString } = require('node:v8');
const { Script } = require('node:vm');

const hasLoop = process.argv.some((word) => /^code$|\.yaml$/.test(word));

// Node's own modules come compiled for its default flags, so those that will be needed load before the flags change.
for (const name of ['child_process', 'crypto', 'net', 'readline', 'tty', 'worker_threads']) require(name);
if (hasLoop) void Headers;
// As `SHORT_LIVED` in bundle.js.
setFlagsFromString('--no-opt --liftoff-only --semi-space-growth-factor=16');

const [filename, cache] = ['command.js', hasLoop ? 'loops.bin' : 'others.bin'].map((name) => join(__dirname, name));
const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
const script = new Script(readFileSync(filename, 'latin1'), { filename, cachedData });

// Saving takes time too, so only some runs add their part.
if (!cachedData || process.pid % 8 === 0)
  process.on('exit', () => {
    try {
      writeFileSync(`${cache}.${process.pid}`, script.createCachedData());
      renameSync(`${cache}.${process.pid}`, cache);
    } catch {
      // Some tests let the command write no more.
    }
  });
script.runInThisContext()(require, (name) => import(name));
