import { randomBytes } from 'node:crypto';
import { beforeEach, expect, test, vi } from 'vitest';
import { mapAhead, toArray } from '../../src/base/async.ts';
import { honoursCreateIfAbsent } from '../../src/repository/claim.ts';
import { createOwn } from '../../src/repository/records.ts';
import { openStore } from '../../src/store/open.ts';
import {
  badGateway,
  FaultProxy,
  halfBody,
  ignoreCondition,
  loseReply,
  neverAnswer,
  refuse,
  rejectCondition,
  reset,
  rewrite,
} from '../support/fault-proxy.ts';
import { S3_CREDENTIALS } from '../support/sandbox.ts';
import { suite } from '../support/tools.ts';

const BODY = randomBytes(20_000);
const PASSING_FAULTS = {
  'a 500': refuse(500, 'InternalError'),
  "a load balancer's error page": badGateway,
  'throttling by 503': refuse(503, 'SlowDown'),
  'throttling by 429': refuse(429, 'TooManyRequests'),
  'a request timeout': refuse(400, 'RequestTimeout'),
  'a reset': reset,
  'a lost reply': loseReply,
};

async function proxied(options = {}) {
  const proxy = await FaultProxy.start();
  const open = (store, more) => openStore({ store, storeTimeout: 60_000, storeRetries: 2, ...more });
  return { proxy, store: await open(proxy.url, options), direct: await open(proxy.directUrl) };
}

async function keysOf(store, prefix, options) {
  return (await toArray(store.list(prefix, options))).map(({ key }) => key);
}

beforeEach(() => {
  for (const [name, value] of Object.entries(S3_CREDENTIALS)) vi.stubEnv(name, value);
  return () => vi.unstubAllEnvs();
});

suite('passing S3 failures', ['minio'], () => {
  test.for(Object.keys(PASSING_FAULTS))('every operation outlasts %s', async (name) => {
    const { proxy, store } = await proxied();
    const rules = [/^PUT .*put$/, /^PUT .*created$/, /^GET/, /^LIST/, /^DELETE/].map((call) =>
      proxy.inject(call, PASSING_FAULTS[name], 1),
    );
    await store.put('a/put', BODY);
    expect(await store.get('a/put', BODY.length)).toEqual(BODY);
    expect(await createOwn(store, 'a/created', BODY)).toBe(true);
    await store.delete('a/put');
    expect(await keysOf(store, 'a/')).toEqual(['a/created']);
    expect(rules.map(({ fired }) => fired)).toEqual([1, 1, 1, 1, 1]);
  });

  test.for([
    ['gets no answer', neverAnswer],
    ['stalls in its body', halfBody()],
    ['is reset in its body', halfBody(reset)],
    ['is closed in its body', halfBody(({ request }) => request.socket.end())],
  ])('a read or a listing that %s is made again', async ([, fault]) => {
    const { proxy, store, direct } = await proxied({ storeTimeout: 500, storeRetries: 6 });
    await direct.put('a/key', BODY);
    const rules = [/^GET/, /^LIST/].map((call) => proxy.inject(call, fault, 1));
    expect(await Promise.all([store.get('a/key', BODY.length), keysOf(store, 'a/')])).toEqual([BODY, ['a/key']]);
    expect(rules.map(({ fired }) => fired)).toEqual([1, 1]);
  });

  test('a write that gets no answer is made again', async () => {
    const { proxy, store, direct } = await proxied({ storeTimeout: 500, storeRetries: 6 });
    const rule = proxy.inject(/^PUT/, neverAnswer, 1);
    await store.put('key', BODY);
    expect([rule.fired, await direct.get('key', BODY.length)]).toEqual([1, BODY]);
  });

  test('retries are bounded, and the error names the cause', async () => {
    const { proxy, store } = await proxied();
    proxy.inject(/./, refuse(503, 'SlowDown'));
    await expect(store.put('key', BODY)).rejects.toMatchObject({
      exitCode: 69,
      message: expect.stringMatching(/SlowDown.*3 tries/),
    });
    expect(proxy.seen).toHaveLength(3);
  });
});

suite('lasting S3 failures', ['minio'], () => {
  test.for([
    [403, 'AccessDenied', 's3:PutObject'],
    [403, 'InvalidAccessKeyId', 'TFBATON_S3_ACCESS_KEY_ID'],
    [404, 'NoSuchBucket', 'Create the bucket'],
    [507, 'XMinioStorageFull', '507'],
  ])('%i %s fails each operation at the first try', async ([status, code, advice]) => {
    const { proxy, store } = await proxied();
    proxy.inject(/./, refuse(status, code));
    const calls = [
      store.put('k', BODY),
      store.create('k', BODY),
      store.get('k', 1),
      store.delete('k'),
      keysOf(store, ''),
    ];
    for (const { reason } of await Promise.allSettled(calls)) {
      expect(reason).toMatchObject({ exitCode: 69, message: expect.stringMatching(`${code}.*${advice}`) });
    }
    expect(proxy.seen).toHaveLength(calls.length);
  });
});

suite('conditional writes', ['minio'], () => {
  test("a lost reply does not make another writer's object ours", async () => {
    const { proxy, store, direct } = await proxied();
    await direct.put('claim', Buffer.from('theirs'));
    const rule = proxy.inject(/^PUT/, loseReply, 1);
    expect([await createOwn(store, 'claim', Buffer.from('ours')), rule.fired]).toEqual([false, 1]);
    expect(String(await direct.get('claim', 10))).toBe('theirs');
  });

  test('a 409 from a concurrent write is retried', async () => {
    const { proxy, store } = await proxied();
    const rule = proxy.inject(/^PUT/, refuse(409, 'ConditionalRequestConflict'), 1);
    expect([await store.create('claim', BODY), rule.fired]).toEqual([true, 1]);
  });

  test.for([
    ['honours', undefined, true],
    ['ignores', ignoreCondition, false],
    ['rejects', rejectCondition, false],
  ])('the probe finds out that a server %s If-None-Match', async ([, fault, verdict]) => {
    const { proxy, store } = await proxied();
    if (fault) proxy.inject(/^PUT/, fault);
    expect([await honoursCreateIfAbsent(store), await honoursCreateIfAbsent(store)]).toEqual([verdict, verdict]);
  });

  test('no request carries the checksums or the chunked encoding that some servers reject', async () => {
    const { proxy, store } = await proxied();
    const headers = [];
    proxy.inject(/./, async ({ request, response, forward }) => {
      headers.push(JSON.stringify(request.headers));
      response.writeHead((await forward()).status).end();
    });
    await store.put('one', BODY);
    await store.create('two', BODY);
    await store.delete('one');
    expect(headers).toHaveLength(3);
    expect(headers.join()).not.toMatch(/x-amz-(sdk-)?checksum|x-amz-trailer|chunked/);
  });
});

suite('S3 listings', ['minio'], () => {
  test('more than 1,000 keys are listed once each, even when a later page fails', async () => {
    const { proxy, store, direct } = await proxied();
    const keys = Array.from({ length: 1010 }, (_, at) => `many/${String(at).padStart(4, '0')}`);
    await toArray(mapAhead(keys, 16, (key) => direct.put(key, Buffer.alloc(0))));
    expect(await keysOf(store, 'many/')).toEqual(keys);

    proxy.inject(/^LIST/, undefined, 1);
    const rule = proxy.inject(/^LIST/, reset, 1);
    expect([await keysOf(store, 'many/'), rule.fired]).toEqual([keys, 1]);
  });

  test('an empty page does not end a listing', async () => {
    const { proxy, store, direct } = await proxied();
    for (const key of ['a/1', 'a/2']) await direct.put(key, BODY);
    proxy.inject(
      /^LIST/,
      rewrite((xml) => xml.replace(/<Contents>.*<\/Contents>/s, '')),
      1,
    );
    expect(await keysOf(store, 'a/', { pageSize: 1 })).toEqual(['a/2']);
  });

  test('pages that make no progress are an error', async () => {
    const { proxy, store, direct } = await proxied();
    for (const key of ['a/1', 'a/2']) await direct.put(key, BODY);
    let firstPage = '';
    proxy.inject(
      /^LIST/,
      rewrite((xml) => (firstPage ||= xml)),
    );
    await expect(keysOf(store, 'a/', { pageSize: 1 })).rejects.toThrow('no progress');
  });
});
