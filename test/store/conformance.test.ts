import { randomBytes } from 'node:crypto';
import { beforeEach, expect, test, vi } from 'vitest';
import { toArray } from '../../src/base/async.ts';
import { openStore } from '../../src/store/open.ts';
import { S3_CREDENTIALS, s3Url, temporaryFolder } from '../support/sandbox.ts';
import { suite } from '../support/tools.ts';

const BACKENDS = [
  ['directory', [], () => `${temporaryFolder()}/not/yet/there`],
  ['S3', ['minio'], () => s3Url(undefined, `a prefix/é+&=/${randomBytes(8).toString('hex')}`.replaceAll(' ', '%20'))],
];

for (const [name, needs, makeUrl] of BACKENDS) {
  suite(`the ${name} store`, needs, () => {
    let store;
    const keys = async (...query) => (await toArray(store.list(...query))).map(({ key }) => key);
    const fill = (names) => Promise.all(names.map((key) => store.put(key, Buffer.from(key))));

    beforeEach(async () => {
      for (const [variable, value] of Object.entries(S3_CREDENTIALS)) vi.stubEnv(variable, value);
      store = await openStore({ store: makeUrl(), storeTimeout: 60_000, storeRetries: 5 });
    });

    test.for([0, 1, 5 << 20])('returns the %i bytes that were put', async (size) => {
      const body = randomBytes(size);
      await store.put('a/b~c/d.json', body);
      expect((await store.get('a/b~c/d.json', size)).equals(body)).toBe(true);
    });

    test('starts empty, and a missing key is no error', async () => {
      expect(await store.get('a/missing', 10)).toBeUndefined();
      await store.delete('a/missing');
      expect(await keys('')).toEqual([]);
    });

    test('put replaces, and create does not', async () => {
      expect(await store.create('a/key', Buffer.from('first'))).toBe(true);
      expect(await store.create('a/key', Buffer.from('second'))).toBe(false);
      expect(String(await store.get('a/key', 10))).toBe('first');
      await store.put('a/key', Buffer.from('third'));
      expect(String(await store.get('a/key', 10))).toBe('third');
    });

    test('of racing creates, one wins and its bytes stay', async () => {
      const results = await Promise.all(
        Array.from({ length: 16 }, (_, racer) => store.create('a/b/claim', Buffer.from([racer]))),
      );
      expect(results.filter(Boolean)).toHaveLength(1);
      expect([...(await store.get('a/b/claim', 1))]).toEqual([results.indexOf(true)]);
    });

    test('a deleted key can be created again', async () => {
      await fill(['a/b/c/key']);
      await store.delete('a/b/c/key');
      expect(await keys('a/')).toEqual([]);
      expect(await store.create('a/b/c/key', Buffer.from('again'))).toBe(true);
    });

    test('get stops just past its limit', async () => {
      await store.put('a/large', Buffer.alloc(1 << 20));
      expect(await store.get('a/large', 100)).toHaveLength(101);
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

    test('a listing gives size and time', async () => {
      await fill(['a/key']);
      const [{ size, modifiedAt }] = await toArray(store.list('a/'));
      expect(size).toBe(5);
      expect(Math.abs(modifiedAt - Date.now())).toBeLessThan(3_600_000);
    });
  });
}
