// Writes the library's type declarations: those of src/index.ts, and of the files that they refer to.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

export function writeDeclarations(root, folder) {
  const tsc = join(dirname(createRequire(import.meta.url).resolve('typescript/package.json')), 'bin/tsc');
  const emitted = mkdtempSync(join(tmpdir(), 'tfbaton-types-'));
  try {
    const flags = ['--noEmit', 'false', '--noCheck', '--declaration', '--emitDeclarationOnly', '--rootDir', root];
    execFileSync(process.execPath, [tsc, '--project', root, ...flags, '--outDir', emitted], {
      stdio: ['ignore', 2, 2],
    });
    rmSync(folder, { recursive: true, force: true });
    const wanted = new Set(['index.d.ts']);
    for (const file of wanted) {
      const text = readFileSync(join(emitted, 'src', file), 'utf8');
      for (const [, target] of text.matchAll(/(?:from |import\()['"]([^'"]+)['"]/g)) {
        // Libraries are bundled, so a user of the package does not have their types.
        if (!/^(\.|node:)/.test(target)) throw new Error(`The public types need "${target}", through src/${file}.`);
        if (target.startsWith('.')) wanted.add(join(dirname(file), target.replace(/\.ts$/, '.d.ts')));
      }
      mkdirSync(dirname(join(folder, file)), { recursive: true });
      writeFileSync(join(folder, file), text.replace(/\.ts(['"])/g, '.js$1'));
    }
  } finally {
    rmSync(emitted, { recursive: true, force: true });
  }
}
