import { ListObjectsV2Command } from '@aws-sdk/client-s3';
import { expect, inject, test } from 'vitest';
import { MINIO, s3Client } from '../../scripts/minio.js';
import { toArray } from '../../src/base/async.ts';
import { FaultProxy } from '../support/fault-proxy.ts';
import { NEVER_ABORTED } from '../support/run.ts';
import { S3_CREDENTIALS, Sandbox } from '../support/sandbox.ts';
import { storePlan } from '../support/stored-plans.ts';
import { suite } from '../support/tools.ts';
import { openStoreAt } from './conformance.ts';

const folderByFolder = (a, b) => (a.replaceAll('/', '\0') < b.replaceAll('/', '\0') ? -1 : 1);

/** A server in front of MinIO that lists in an order of its own, on one page, and cannot start after a key. */
async function serverThatOrders(compare) {
  const proxy = await FaultProxy.start();
  const client = s3Client(inject('s3Endpoint'));
  proxy.inject(/^LIST/, async ({ request, response }) => {
    const query = new URL(request.url, 'http://127.0.0.1').searchParams;
    const { Contents = [], CommonPrefixes = [] } = await client.send(
      new ListObjectsV2Command({
        Bucket: MINIO.bucket,
        Prefix: query.get('prefix'),
        Delimiter: query.get('delimiter') ?? undefined,
      }),
    );
    const objects = Contents.sort((a, b) => compare(a.Key, b.Key)).map(
      ({ Key, Size, LastModified }) =>
        `<Contents><Key>${Key}</Key><Size>${Size}</Size><LastModified>${LastModified.toISOString()}</LastModified></Contents>`,
    );
    const folders = CommonPrefixes.map(({ Prefix }) => Prefix)
      .sort(compare)
      .map((name) => `<CommonPrefixes><Prefix>${name}</Prefix></CommonPrefixes>`);
    response.end(`<ListBucketResult>${objects.join('')}${folders.join('')}</ListBucketResult>`);
  });
  const box = new Sandbox({ store: 's3' });
  box.env.TFBATON_STORE = proxy.url;
  return { box, direct: await openStoreAt(proxy.directUrl, S3_CREDENTIALS) };
}

const orderCheck = async (box) =>
  JSON.parse((await box.run(['doctor', '--json'])).stdout).checks.find(({ name }) => name === 'store: order');

suite("a server's order of keys", ['minio', 'tofu'], () => {
  test('may be folder by folder for every whole-store command', async () => {
    const { box, direct } = await serverThatOrders(folderByFolder);
    const refs = [];
    for (const stack of ['net', 'net-prod', 'net.eu', 'net/a', 'net', 'net-prod']) {
      refs.unshift((await storePlan(direct, 'ready', stack)).ref);
    }
    for (const key of ['providers/aws/1/x', 'providers/aws-cc/1/x'])
      await direct.put(key, Buffer.alloc(0), NEVER_ABORTED);
    const listed = async (...flags) => (await box.json(['list', ...flags])).map(({ ref }) => ref);
    expect(await listed()).toEqual(refs);
    expect(await listed('--before', refs[1])).toEqual(refs.slice(2));
    expect(await box.json(['verify'])).toMatchObject({ ok: true, checked: 6 });
    expect((await box.json(['prune', '--keep', '1'])).removed.sort()).toEqual(refs.slice(4).sort());
    expect(await listed()).toEqual(refs.slice(0, 4));
    expect(await orderCheck(box)).toMatchObject({ ok: true, detail: 'folder by folder' });
  });

  test('may not be any other, and doctor says so and leaves nothing behind', async () => {
    const { box, direct } = await serverThatOrders((a, b) => (a < b ? 1 : -1));
    expect(await orderCheck(box)).toMatchObject({ ok: false, detail: expect.stringContaining('in order') });
    expect(await toArray(direct.list('probes/order', NEVER_ABORTED))).toEqual([]);
  });
});
