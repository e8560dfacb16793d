import { openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Writable } from 'node:stream';
import { expect, test } from 'vitest';
import { Sink } from '../../../src/cli/terminal/sink.ts';
import { temporaryFolder } from '../../support/sandbox.ts';

test('the copy of a log is whole even when its reader is given up on', async () => {
  const file = join(temporaryFolder(), 'copy');
  const sink = new Sink(new Writable({ write() {} }));
  sink.copy = openSync(file, 'a');
  for (const line of ['first\n', 'last\n']) sink.push(() => line);
  await sink.flush(1, () => true);
  expect(readFileSync(file, 'utf8')).toBe('first\nlast\n');
});
