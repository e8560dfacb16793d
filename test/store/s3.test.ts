import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { GetObjectCommand, ListObjectsV2Command, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { MINIO } from '../../scripts/minio.js';
import { toArray } from '../../src/base/async.ts';
import { parseS3Location } from '../../src/store/s3/location.ts';
import { escapeUri, sign } from '../../src/store/s3/sign.ts';
import { S3Store } from '../../src/store/s3/store.ts';
import { findTarget } from '../../src/store/s3/target.ts';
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

const Key = "a b/é+&=~!'()*/x.json";

test.for([
  new GetObjectCommand({ Bucket: 'plans', Key }),
  new PutObjectCommand({ Bucket: 'plans', Key, Body: Buffer.from('body'), IfNoneMatch: '*' }),
  new ListObjectsV2Command({ Bucket: 'plans', Prefix: Key, MaxKeys: 5, ContinuationToken: 'a/b+c==' }),
])("signs a request exactly as AWS's SDK does (%#)", async (command) => {
  let sent;
  const handle = async (request) => {
    sent = request;
    throw new Error('not sent');
  };
  const client = new S3Client({ region: 'eu-west-1', credentials, maxAttempts: 1, requestHandler: { handle } });
  await expect(client.send(command)).rejects.toThrow('not sent');

  const all = Object.fromEntries(Object.entries(sent.headers).map(([name, value]) => [name.toLowerCase(), value]));
  const signed = /SignedHeaders=([^,]+)/.exec(all.authorization)[1].split(';');
  const request = {
    method: sent.method,
    path: `/${(command.input.Key ?? '').split('/').map(escapeUri).join('/')}`,
    query: Object.entries(sent.query)
      .map(([name, value]) => `${name}=${escapeUri(value)}`)
      .sort()
      .join('&'),
    headers: Object.fromEntries(signed.map((name) => [name, all[name]])),
    body: command.input.Body,
  };
  const time = new Date(all['x-amz-date'].replace(/(....)(..)(..)T(..)(..)/, '$1-$2-$3T$4:$5:'));
  expect(sign(request, credentials, 'eu-west-1', time).authorization).toBe(all.authorization);
});

test.for([
  ['s3://plans/x', {}, 'https://plans.s3.us-east-1.amazonaws.com'],
  ['s3://my.plans?region=eu-west-1', {}, 'https://s3.eu-west-1.amazonaws.com/my.plans'],
  ['s3://plans', { AWS_REGION: 'cn-north-1' }, 'https://plans.s3.cn-north-1.amazonaws.com.cn'],
  ['s3://plans?region=us-west-2', { AWS_USE_FIPS_ENDPOINT: 'true' }, 'https://plans.s3-fips.us-west-2.amazonaws.com'],
  ['s3://plans', { AWS_ENDPOINT_URL: 'http://localhost:9000' }, 'http://localhost:9000/plans'],
  ['s3://plans?endpoint=http://localhost:9000/below/', {}, 'http://localhost:9000/below/plans'],
])('%s with %j is at %s, which takes no request to find', async ([url, env, base]) => {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  expect((await findTarget(testRun({ env: process.env }), parseS3Location(new URL(url), {}))).base).toBe(base);
});

/** MinIO has one region and our own clock, so a stand-in gives these replies. */
async function storeThatAnswers(answer) {
  const server = createServer((request, response) => {
    const [status, headers, body] = answer(request.headers);
    response.writeHead(status, headers).end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return new S3Store(
    testRun({ env: process.env }),
    parseS3Location(new URL(`s3://plans?endpoint=http://127.0.0.1:${server.address().port}`), {}),
    60_000,
  );
}

test("follows a bucket to its region, and a server's clock", async () => {
  const moved = await storeThatAnswers(({ authorization }) =>
    authorization.includes('/eu-north-1/') ? [200, {}, 'found'] : [301, { 'x-amz-bucket-region': 'eu-north-1' }, ''],
  );
  expect(String(await moved.get('key', 10, NEVER_ABORTED))).toBe('found');
  const skewed = await storeThatAnswers((headers) =>
    headers['x-amz-date'].startsWith('20010615')
      ? [200, {}, 'found']
      : [403, { date: 'Fri, 15 Jun 2001 12:00:00 GMT' }, '<Code>RequestTimeTooSkewed</Code>'],
  );
  expect(String(await skewed.get('key', 10, NEVER_ABORTED))).toBe('found');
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
