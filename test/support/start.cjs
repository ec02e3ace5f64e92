/** Runs the bundle beside it, with the code that earlier runs compiled. Node 20 keeps no such cache itself. */
const { existsSync, readFileSync, renameSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { Script } = require('node:vm');

const [filename, cache] = ['command.js', 'command.bin'].map((name) => join(__dirname, name));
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
