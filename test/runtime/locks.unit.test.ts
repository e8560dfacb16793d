import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sleep } from '../../src/base/async.ts';
import { acquireLock, OUTER_RUNS, outerRunsOf } from '../../src/runtime/locks.ts';
import { NEVER_ABORTED, testRun } from '../support/run.ts';
import { temporaryFolder, until } from '../support/sandbox.ts';

const request = (holds, more) => ({ holds, activity: 'testing', timeoutMs: 0, ...more });

test.for([
  [['a', 'use'], ['a', 'use'], true],
  [['a', 'use'], ['a/nested', 'use'], false],
  [['a', 'read'], ['a', 'read'], false],
  [['a', 'read'], ['a/file', 'write'], true],
  [['a', 'write'], ['ab', 'write'], false],
  [['a', 'write', 'same'], ['a', 'write', 'same'], false],
  [['a', 'write', 'one'], ['a', 'read', 'two'], true],
])('that %j keeps %j waiting is %s', async ([first, second, waits]) => {
  const folder = temporaryFolder();
  const take = ([path, mode, contents]) =>
    acquireLock(testRun(), request([{ path: join(folder, path), mode, contents }]));
  await take(first);
  expect(
    await take(second).then(
      () => undefined,
      ({ code }) => code,
    ),
  ).toBe(waits ? 'folder-busy' : undefined);
});

test('a wait names the holder, and ends when that run closes', async () => {
  const holds = [{ path: temporaryFolder(), mode: 'use' }];
  const [holder, waiter] = [testRun({ env: { USER: 'first' } }), testRun()];
  await acquireLock(holder, request(holds));
  const waiting = acquireLock(waiter, request(holds, { timeoutMs: 60_000 }));
  await until(() => waiter.messages.length > 0);
  expect(waiter.messages[0].message).toContain(`process ${process.pid} of first has been testing`);
  holder.close();
  await waiting;
});

test('of many runs, one at a time holds a lock', async () => {
  const holds = [{ path: temporaryFolder(), mode: 'use' }];
  const seen = [];
  let inside = 0;
  const turn = async () => {
    const lock = await acquireLock(testRun(), request(holds, { timeoutMs: 60_000 }));
    seen.push(++inside);
    await sleep(5, NEVER_ABORTED);
    inside--;
    lock.release();
  };
  await Promise.all(Array.from({ length: 8 }, turn));
  expect(seen).toEqual(Array(8).fill(1));
});

test("a hook's tfbaton works under its parent's lock, unless it would empty the folder", async () => {
  const holds = [{ path: temporaryFolder(), mode: 'write' }];
  const parent = testRun();
  await acquireLock(parent, request(holds));
  const nested = testRun({ env: { [OUTER_RUNS]: outerRunsOf(parent) } });
  await expect(acquireLock(nested, request(holds, { empties: true }))).rejects.toMatchObject({ code: 'folder-busy' });
  await acquireLock(nested, request(holds));
});
