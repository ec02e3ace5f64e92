/** Runs the bundle beside it. The first run compiles all of it, and keeps the code for those with the same flags. */
const { existsSync, readFileSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { setFlagsFromString } = require('node:v8');
const { Script } = require('node:vm');

const filename = join(__dirname, 'command.cjs');
const compiled = join(__dirname, 'command.bin');
const source = `(function (require, importModule) {${readFileSync(filename, 'utf8')}\n})`;

if (!existsSync(compiled)) {
  setFlagsFromString('--no-lazy');
  const whole = new Script(source, { filename });
  setFlagsFromString('--lazy');
  writeFileSync(compiled, whole.createCachedData());
}
new Script(source, { filename, cachedData: readFileSync(compiled) }).runInThisContext()(
  require,
  (name) => import(name),
);
