import { randomUUID } from 'node:crypto';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { MINIO } from '../../scripts/minio.js';
import { toArray } from '../../src/base/async.ts';
import { openS3Bucket } from '../../src/store/s3/bucket.ts';
import { parseS3Location } from '../../src/store/s3/location.ts';
import { serve } from '../support/loopback.ts';
import { putChanges } from '../support/plan-json.ts';
import { NEVER_ABORTED, testRun } from '../support/run.ts';
import { S3_CREDENTIALS, Sandbox, s3Url } from '../support/sandbox.ts';
import { suite } from '../support/tools.ts';
import { behavesAsAStore, openStoreAt } from './conformance.ts';

const credentials = { accessKeyId: 'key-id', secretAccessKey: 'secret/+', sessionToken: 'token=' };

beforeEach(() => {
  for (const name of Object.keys(process.env).filter((variable) => /^AWS_(?!EC2)/.test(variable)))
    vi.stubEnv(name, undefined);
  vi.stubEnv('AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED', 'true');
  vi.stubEnv('AWS_CONFIG_FILE', '/dev/null');
  vi.stubEnv('TFBATON_S3_ACCESS_KEY_ID', credentials.accessKeyId);
  vi.stubEnv('TFBATON_S3_SECRET_ACCESS_KEY', credentials.secretAccessKey);
});
afterEach(() => vi.unstubAllEnvs());

suite('the S3 store', ['minio'], () =>
  behavesAsAStore(() => openStoreAt(s3Url(undefined, `a%20prefix/é+&=/${randomUUID()}`), S3_CREDENTIALS)),
);

/** Gives the request that a call would make. Nothing is sent. */
async function requestFor(url, use) {
  let sent;
  const send = async (outgoing) => {
    sent = outgoing;
    return { status: 200, headers: {}, body: Buffer.alloc(0) };
  };
  const bucket = await openS3Bucket(testRun({ env: process.env }), parseS3Location(new URL(url), {}), 60_000, { send });
  await use(bucket, { signal: NEVER_ABORTED, onProgress() {} });
  return sent;
}

test.for([
  ['s3://plans/x', {}, 'https://plans.s3.us-east-1.amazonaws.com'],
  ['s3://my.plans?region=eu-west-1', {}, 'https://s3.eu-west-1.amazonaws.com/my.plans'],
  ['s3://plans', { AWS_REGION: 'cn-north-1' }, 'https://plans.s3.cn-north-1.amazonaws.com.cn'],
  ['s3://plans?region=us-west-2', { AWS_USE_FIPS_ENDPOINT: 'true' }, 'https://plans.s3-fips.us-west-2.amazonaws.com'],
  ['s3://plans', { AWS_ENDPOINT_URL: 'http://localhost:9000' }, 'http://localhost:9000/plans'],
  ['s3://plans?endpoint=http://localhost:9000', { AWS_USE_FIPS_ENDPOINT: 'true' }, 'http://localhost:9000/plans'],
  ['s3://plans?endpoint=http://localhost:9000/below/', {}, 'http://localhost:9000/below/plans'],
])('%s with %j is at %s, which takes no request to find', async ([url, env, base]) => {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  const { origin, path } = await requestFor(url, (bucket, call) => bucket.get('key', 1, call));
  expect(origin + path.split('?')[0]).toBe(`${base}/key`);
});

test.for([
  ['', { 'x-amz-checksum-sha256': 'Iw2DWNyOiJC0xY3utikS7i8gNXrpKlzIYbmOaP4xrLU=' }],
  ['checksum=md5', { 'content-md5': 'hBotaJrYa9FhFEdFPCLG/A==' }],
  ['sse=AES256', { 'x-amz-server-side-encryption': 'AES256' }],
  [
    'kms-key-id=alias/plans',
    { 'x-amz-server-side-encryption': 'aws:kms', 'x-amz-server-side-encryption-aws-kms-key-id': 'alias/plans' },
  ],
  ['requester-pays=true', { 'x-amz-request-payer': 'requester' }],
])('a write to Amazon with "%s" has its headers, under the signature', async ([query, expected]) => {
  const { headers } = await requestFor(`s3://plans?${query}`, (bucket, call) =>
    bucket.create('key', Buffer.from('body'), call),
  );
  expect(headers).toMatchObject(expected);
  for (const name of Object.keys(expected)) expect(headers.authorization).toContain(name);
});

/** MinIO has one region and our own clock, so a stand-in gives these replies. */
async function storeThatAnswers(answer, query = '') {
  const endpoint = await serve((request, response) => {
    const [status, headers, body] = answer(request.headers, request);
    request.resume().on('end', () => response.writeHead(status, headers).end(body));
  });
  return openStoreAt(`s3://plans?endpoint=${endpoint}${query}`, process.env);
}

const errorOf = (code, message = 'Refused') => `<Error><Code>${code}</Code><Message>${message}</Message></Error>`;

test("follows a bucket to its region, and a server's clock", async () => {
  const moved = await storeThatAnswers(({ authorization }) =>
    authorization.includes('/eu-north-1/') ? [200, {}, 'found'] : [301, { 'x-amz-bucket-region': 'eu-north-1' }, ''],
  );
  expect(String(await moved.get('key', 10, NEVER_ABORTED))).toBe('found');
  const skewed = await storeThatAnswers((headers) =>
    headers['x-amz-date'].startsWith('20010615')
      ? [200, {}, 'found']
      : [403, { date: 'Fri, 15 Jun 2001 12:00:00 GMT' }, errorOf('RequestTimeTooSkewed')],
  );
  expect(String(await skewed.get('key', 10, NEVER_ABORTED))).toBe('found');
});

test('puts right a wrong region, a wrong clock and a redirect in one call', async () => {
  const elsewhere = await serve(({ headers, socket }, response) =>
    response.end(`${headers.host === `127.0.0.1:${socket.localPort}`}`),
  );
  const store = await storeThatAnswers((headers, { url }) => {
    if (!headers.authorization.includes('/eu-north-1/'))
      return [400, {}, '<Error><Code>AuthorizationHeaderMalformed</Code><Region>eu-north-1</Region></Error>'];
    if (!headers['x-amz-date'].startsWith('2001'))
      return [403, { date: 'Fri, 15 Jun 2001 12:00:00 GMT' }, errorOf('RequestTimeTooSkewed')];
    return [307, { location: elsewhere + url }, errorOf('TemporaryRedirect')];
  });
  expect(String(await store.get('key', 10, NEVER_ABORTED))).toBe('true');
});

test('redirects that go round in a circle are an error', async () => {
  const store = await storeThatAnswers(({ host }, { url }) => [
    307,
    { location: `http://${host}${url}` },
    errorOf('TemporaryRedirect'),
  ]);
  await expect(store.get('key', 10, NEVER_ABORTED)).rejects.toThrow('TemporaryRedirect');
});

test("a refusal is told in S3's words, bounded and printable, with advice that fits", async () => {
  const words = `User: ci is not authorized to perform: kms:GenerateDataKey\u202e ${'x'.repeat(5000)}`;
  const store = await storeThatAnswers(() => [403, { 'x-amz-request-id': 'R123' }, errorOf('AccessDenied', words)]);
  const { message } = await store.put('key', Buffer.from('body'), NEVER_ABORTED).catch((error) => error);
  expect(message).toMatch(
    /AccessDenied.*User: ci is not authorized to perform: kms:GenerateDataKey\\u202e.*R123.*kms:Decrypt/,
  );
  expect(message).not.toContain('s3:PutObject');
  expect(message.length).toBeLessThan(1000);
});

test('a refused KMS key does not pass for a server without create-if-absent', async () => {
  const store = await storeThatAnswers(
    () => [501, {}, errorOf('NotImplemented', 'KMS is not configured')],
    '&sse=aws:kms',
  );
  await expect(store.create('key', Buffer.from('body'), NEVER_ABORTED)).rejects.toMatchObject({ kind: 'permanent' });
});

test('a write that fails after the status 200 has failed', async () => {
  const replies = [errorOf('InternalError'), ''];
  const store = await storeThatAnswers(() => [200, {}, replies.shift()]);
  await store.put('key', Buffer.from('body'), NEVER_ABORTED);
  expect(replies).toEqual([]);
});

test('a server that demands a checksum, as with Object Lock, gets one from then on', async () => {
  const sums = [];
  const demand = errorOf(
    'InvalidRequest',
    'Content-MD5 OR x-amz-checksum- HTTP header is required for Put Object requests with Object Lock parameters',
  );
  const store = await storeThatAnswers((headers) =>
    sums.push(headers['content-md5']) && headers['content-md5'] ? [200, {}, ''] : [400, {}, demand],
  );
  expect(await store.create('one', Buffer.from('body'), NEVER_ABORTED)).toBe(true);
  await store.put('two', Buffer.from('body'), NEVER_ABORTED);
  expect(sums).toEqual([undefined, 'hBotaJrYa9FhFEdFPCLG/A==', 'hBotaJrYa9FhFEdFPCLG/A==']);
});

suite('checksums', ['minio'], () => {
  test.for(['sha256', 'md5'])('MinIO accepts our %s', async (checksum) => {
    const store = await openStoreAt(`${s3Url()}&checksum=${checksum}`, S3_CREDENTIALS);
    await store.put('key', Buffer.from('body'), NEVER_ABORTED);
    expect(String(await store.get('key', 10, NEVER_ABORTED))).toBe('body');
  });
});

test('a web page does not pass for an empty store', async () => {
  const store = await storeThatAnswers(() => [200, {}, '<html>Sign in</html>']);
  await expect(toArray(store.list('', NEVER_ABORTED))).rejects.toMatchObject({
    kind: 'permanent',
    message: expect.stringContaining('endpoint'),
  });
});

suite("the SDK's credential chain", ['minio'], () => {
  test('supplies a profile, and says what to set when it finds nothing', async () => {
    const box = new Sandbox({ engine: null, store: 's3' });
    for (const name of ['TFBATON_S3_ACCESS_KEY_ID', 'TFBATON_S3_SECRET_ACCESS_KEY']) delete box.env[name];
    expect(await box.fails(['list'], 69, 'store-unavailable')).toContain('TFBATON_S3_ACCESS_KEY_ID');

    box.write({
      'home/.aws/credentials': `[plans]\naws_access_key_id=${MINIO.accessKeyId}\naws_secret_access_key=${MINIO.secretAccessKey}\n`,
    });
    box.env.TFBATON_S3_PROFILE = 'plans';
    const ref = await putChanges(box, []);
    expect(await box.run(['list'])).toMatchObject({ stdout: expect.stringContaining(ref), stderr: '' });
  });
});
