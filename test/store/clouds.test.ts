import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { toArray } from '../../src/base/async.ts';
import { useClouds } from '../support/clouds.ts';
import { privateCertificate, relayTo, serve, startForwardProxy } from '../support/loopback.ts';
import { putChanges } from '../support/plan-json.ts';
import { NEVER_ABORTED } from '../support/run.ts';
import { S3_CREDENTIALS, Sandbox, s3Url } from '../support/sandbox.ts';
import { suite } from '../support/tools.ts';
import { behavesAsAStore, openStoreAt } from './conformance.ts';

const storeIn = useClouds();
const BODY = Buffer.from('body');

for (const name of ['azure', 'gcs']) {
  suite(`the ${name} store`, name === 'azure' ? ['azurite'] : [], () => {
    behavesAsAStore(async () => {
      const { url, env } = await storeIn(name, `a%20prefix/é+&=/${randomUUID()}`);
      return openStoreAt(url, env);
    });

    test('does not take a missing bucket for a missing key', async () => {
      const { url, env } = await storeIn(name);
      const store = await openStoreAt(url.replace('/plans/', '/absent/'), env);
      const calls = [
        store.get('k', 1, NEVER_ABORTED),
        store.delete('k', NEVER_ABORTED),
        store.create('k', BODY, NEVER_ABORTED),
        toArray(store.list('', NEVER_ABORTED)),
      ];
      for (const { reason } of await Promise.allSettled(calls)) {
        expect(reason).toMatchObject({
          kind: 'permanent',
          message: expect.stringMatching(/HTTP 404.*does not exist.*Create the/),
        });
      }
    });

    test('does not take a web page for an empty store', async () => {
      const { via, env } = await storeIn(name);
      const store = await openStoreAt(via(await serve((_, response) => response.end('<html>Sign in</html>'))), env);
      await expect(toArray(store.list('', NEVER_ABORTED))).rejects.toThrow('Check the endpoint');
    });
  });
}

suite('Azure', ['azurite'], () => {
  test('takes a SAS, names the permissions that one lacks, and repeats none of it', async () => {
    const { url, container } = await storeIn('azure');
    const open = async (permissions) => {
      const { search } = new URL(
        await container.generateSasUrl({ permissions, expiresOn: new Date(Date.now() + 3_600_000) }),
      );
      return openStoreAt(url, { TFBATON_AZURE_SAS: `${search}\n` });
    };
    await (await open('rcwdl')).put('key', BODY, NEVER_ABORTED);
    const reader = await open('rl');
    expect(await reader.get('key', 10, NEVER_ABORTED)).toEqual(BODY);
    const { message } = await reader.put('key', BODY, NEVER_ABORTED).catch((error) => error);
    expect(message).toMatch(/AuthorizationPermissionMismatch.*request ID.*rcwdl/);
    expect(message).not.toContain('sig=');
  });

  test('leaves out the folders that a hierarchical namespace lists as blobs', async () => {
    const { url, env, container } = await storeIn('azure', 'nested');
    await container.getBlockBlobClient('nested/a').upload('', 0, { metadata: { hdi_isfolder: 'true' } });
    const store = await openStoreAt(url, env);
    await store.put('a/key', BODY, NEVER_ABORTED);
    expect(await toArray(store.list('', NEVER_ABORTED))).toMatchObject([{ key: 'a/key' }]);
  });
});

suite('every cloud', ['minio', 'azurite'], () => {
  test.for(['s3', 'azure', 'gcs'])(
    '%s is reached over HTTPS with a private CA, through a proxy unless exempt',
    async (name) => {
      const { via, url, endpoint, env } = await storeIn(name);
      const [tls, proxy] = [privateCertificate(), await startForwardProxy()];
      const secure = await serve(relayTo(endpoint), tls);
      const box = new Sandbox({ engine: null });
      Object.assign(box.env, env, { TFBATON_STORE: via(secure) });
      const variable = { s3: 'AWS_CA_BUNDLE', azure: 'TFBATON_AZURE_CA_BUNDLE', gcs: 'NODE_EXTRA_CA_CERTS' }[name];
      expect(await box.fails(['list'], 69, 'store-unavailable')).toContain(variable);

      Object.assign(box.env, { [variable]: tls.file, HTTPS_PROXY: proxy.url });
      const ref = await putChanges(box, []);
      expect(proxy.seen.splice(0)).toContain(new URL(secure).host);
      expect(await box.run(['list'], { env: { NO_PROXY: '127.0.0.1' } })).toMatchObject({
        stdout: expect.stringContaining(ref),
        stderr: '',
      });
      expect(proxy.seen).toEqual([]);
      expect(await box.ok(['list', '--store', url], { env: { http_proxy: proxy.url } })).toContain(ref);
      expect(proxy.seen).toContain(new URL(endpoint).host);
    },
  );

  test("a proxy's refusal is told as the proxy's, without its password", async () => {
    const proxy = await startForwardProxy();
    const secure = await serve(() => {}, privateCertificate());
    const store = await openStoreAt(s3Url(secure), {
      ...S3_CREDENTIALS,
      HTTPS_PROXY: proxy.url.replace('p%40ss', 'wrong-password'),
    });
    const { message } = await store.get('key', 1, NEVER_ABORTED).catch((error) => error);
    expect(message).toMatch(/the proxy 127\.0\.0\.1:\d+ refused with HTTP 407.*NO_PROXY/);
    expect(message).not.toContain('wrong-password');
    expect(proxy.seen).toHaveLength(1);
  });
});
