// Reads the bundle from standard input, runs common commands with it, and writes its V8 code cache to standard output.
// A cache of the functions that really run loads several times faster than one of them all.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Script } from 'node:vm';

const script = new Script(await text(process.stdin));
const require = createRequire(import.meta.url);
const folder = mkdtempSync(join(tmpdir(), 'tfbaton-build-'));
const change = {
  address: 'a.b',
  change: { actions: ['update'], before: { c: 1 }, after: { c: 'a "long" value, to be digested' } },
};
process.chdir(folder);
writeFileSync('plan.json', JSON.stringify({ format_version: '1.2', resource_changes: [change] }));
Object.assign(process.env, { TFBATON_STORE: 'store', TFBATON_STACK: 'warm', TFBATON_LOG_LEVEL: 'error' });

const write = process.stdout.write.bind(process.stdout);
process.stdout.write = (_, done) => done();
process.setMaxListeners(0);
try {
  for (const command of ['put --plan plan.json --plan-json plan.json', 'list', 'show', 'get latest json -o fetched']) {
    process.argv = ['node', 'tfbaton', ...command.split(' ')];
    const status = await new Promise((resolve) => {
      process.exit = resolve;
      script.runInThisContext()(require, require('../bin/load.js').load);
    });
    if (status !== 0) throw new Error(`The built tfbaton fails at "${command}".`);
  }
} finally {
  rmSync(folder, { recursive: true });
}
write(script.createCachedData());
