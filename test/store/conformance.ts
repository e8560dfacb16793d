import { randomBytes } from 'node:crypto';
import { beforeEach, expect, test } from 'vitest';
import { toArray } from '../../src/base/async.ts';
import { openStore } from '../../src/store/open.ts';
import { NEVER_ABORTED, testRun } from '../support/run.ts';

/** What every backend must do. Call it inside a suite, with a function that opens a new, empty store. */
export function behavesAsAStore(open) {
  let store;
  const keys = async (prefix, options) =>
    (await toArray(store.list(prefix, NEVER_ABORTED, options))).map(({ key }) => key);
  const fill = (names) => Promise.all(names.map((key) => store.put(key, Buffer.from(key), NEVER_ABORTED)));

  beforeEach(async () => {
    store = await open();
  });

  test('with an aborted signal, each call throws its reason and changes nothing', async () => {
    await fill(['a/kept']);
    const reason = new Error('no longer wanted');
    const signal = AbortSignal.abort(reason);
    const body = Buffer.from('new');
    await expect(store.put('a/put', body, signal)).rejects.toBe(reason);
    await expect(store.create('a/created', body, signal)).rejects.toBe(reason);
    await expect(store.get('a/kept', 10, signal)).rejects.toBe(reason);
    await expect(toArray(store.list('a/', signal))).rejects.toBe(reason);
    await expect(store.delete('a/kept', signal)).rejects.toBe(reason);
    expect(await keys('a/')).toEqual(['a/kept']);
  });

  test.for([0, 1, 5 << 20])('returns the %i bytes that were put', async (size) => {
    const body = randomBytes(size);
    await store.put('a/b~c/d.json', body, NEVER_ABORTED);
    expect((await store.get('a/b~c/d.json', size, NEVER_ABORTED)).equals(body)).toBe(true);
  });

  test('starts empty, and a missing key is no error', async () => {
    expect(await store.get('a/missing', 10, NEVER_ABORTED)).toBeUndefined();
    await store.delete('a/missing', NEVER_ABORTED);
    expect(await keys('')).toEqual([]);
  });

  test('put replaces, and create does not', async () => {
    expect(await store.create('a/key', Buffer.from('first'), NEVER_ABORTED)).toBe(true);
    expect(await store.create('a/key', Buffer.from('second'), NEVER_ABORTED)).toBe(false);
    expect(String(await store.get('a/key', 10, NEVER_ABORTED))).toBe('first');
    await store.put('a/key', Buffer.from('third'), NEVER_ABORTED);
    expect(String(await store.get('a/key', 10, NEVER_ABORTED))).toBe('third');
  });

  test('of racing creates, one wins and its bytes stay', async () => {
    const results = await Promise.all(
      Array.from({ length: 16 }, (_, racer) => store.create('a/b/claim', Buffer.from([racer]), NEVER_ABORTED)),
    );
    expect(results.filter(Boolean)).toHaveLength(1);
    expect([...(await store.get('a/b/claim', 1, NEVER_ABORTED))]).toEqual([results.indexOf(true)]);
  });

  test('a deleted key can be created again', async () => {
    await fill(['a/b/c/key']);
    await store.delete('a/b/c/key', NEVER_ABORTED);
    expect(await keys('a/')).toEqual([]);
    expect(await store.create('a/b/c/key', Buffer.from('again'), NEVER_ABORTED)).toBe(true);
  });

  test('get stops just past its limit', async () => {
    await store.put('a/large', Buffer.alloc(1 << 20), NEVER_ABORTED);
    expect(await store.get('a/large', 100, NEVER_ABORTED)).toHaveLength(101);
  });

  test('lists by prefix in byte order, across pages and from a key', async () => {
    const sorted = ['p/a-b/1', 'p/a.b', 'p/a/1', 'p/a/2/x', 'p/a0', 'p/a~b/1', 'p/b'];
    await fill([...sorted.toReversed(), 'o/x', 'q/x']);
    expect(await keys('p/', { pageSize: 2 })).toEqual(sorted);
    expect(await keys('p/a/')).toEqual(['p/a/1', 'p/a/2/x']);
    expect(await keys('p/a')).toEqual(sorted.slice(0, -1));
    expect(await keys('p/', { after: 'p/a/1' })).toEqual(sorted.slice(3));
    expect(await keys('p/', { after: 'p/a/~' })).toEqual(sorted.slice(4));
  });

  test('lists folders in place of the keys below them, across pages', async () => {
    await fill(['p/net/1', 'p/net/2/x', 'p/net-prod/1', 'p/net~a/1', 'p/file', 'q/x/y']);
    const expected = ['p/file', 'p/net-prod/', 'p/net/', 'p/net~a/'];
    expect((await keys('p/', { folders: true })).sort()).toEqual(expected);
    expect((await keys('p/', { folders: true, pageSize: 1 })).sort()).toEqual(expected);
  });

  test('a listing gives size and time', async () => {
    await fill(['a/key']);
    const [{ size, modifiedAt }] = await toArray(store.list('a/', NEVER_ABORTED));
    expect(size).toBe(5);
    expect(Math.abs(modifiedAt - Date.now())).toBeLessThan(3_600_000);
  });
}

export function openStoreAt(url, env = {}) {
  return openStore(testRun({ env }), { store: url, storeTimeout: 60_000, storeRetries: 5 });
}
