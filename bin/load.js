// Runs a bundle with the V8 code cache that the build left beside it. V8 ignores a cache made by another version.
const { existsSync, readFileSync } = require('node:fs');
const { join } = require('node:path');
const { Script } = require('node:vm');

const dist = join(__dirname, '..', 'dist');

function load(name) {
  const filename = join(dist, name);
  const cachedData = existsSync(`${filename}.cache`) ? readFileSync(`${filename}.cache`) : undefined;
  return new Script(readFileSync(filename, 'latin1'), { filename, cachedData }).runInThisContext()(require, load);
}

exports.load = load;
exports.isBuilt = () => existsSync(join(dist, 'tfbaton.cjs'));
