// The clouds' own libraries find the credentials, in the built program. Each is pointed at a stand-in on loopback.

import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { GCS } from '../../scripts/gcs-double.js';
import { useClouds } from '../support/clouds.ts';
import { privateCertificate, serve, startForwardProxy } from '../support/loopback.ts';
import { Sandbox } from '../support/sandbox.ts';

const storeIn = useClouds();
const ROLE = 'arn:aws:iam::123456789012:role/plans';
const inAnHour = () => new Date(Date.now() + 3_600_000).toISOString();

/** A server that notes each request, and answers with what `answer` gives. To nothing, it gives no answer. */
async function standIn(answer, tls) {
  const requests = [];
  const url = await serve(async (request, response) => {
    const seen = {
      url: request.url,
      headers: request.headers,
      form: Object.fromEntries(new URLSearchParams(await text(request))),
    };
    const [status, body] = answer(seen, requests.push(seen)) ?? [];
    const isJson = typeof body === 'object';
    if (status)
      response
        .writeHead(status, { 'content-type': isJson ? 'application/json' : 'application/xml' })
        .end(isJson ? JSON.stringify(body) : body);
  }, tls);
  return { url, requests };
}

/** A sandbox whose S3 server takes the key `issued` alone. */
async function awsSandbox(env, onRefusal = () => {}) {
  const s3 = await standIn(({ headers }) => {
    if (headers.authorization.includes('Credential=issued/'))
      return [200, '<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>'];
    onRefusal();
    return [400, '<Error><Code>ExpiredToken</Code></Error>'];
  });
  const box = new Sandbox({ engine: null }).write({ token: 'a-web-token' });
  Object.assign(box.env, { TFBATON_STORE: `s3://plans?endpoint=${s3.url}` }, env);
  return box;
}

function assumed({ form: { Action } }) {
  const keys = `<AccessKeyId>issued</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>${inAnHour()}</Expiration>`;
  return [
    200,
    `<${Action}Response><${Action}Result><Credentials>${keys}</Credentials></${Action}Result></${Action}Response>`,
  ];
}

const webIdentity = (sts) => ({
  AWS_ENDPOINT_URL_STS: sts.url,
  AWS_ROLE_ARN: ROLE,
  AWS_WEB_IDENTITY_TOKEN_FILE: 'token',
});

test("S3 assumes the store's own role, with keys or with a token of its own", async () => {
  const sts = await standIn(assumed);
  const box = await awsSandbox({ AWS_ENDPOINT_URL_STS: sts.url, TFBATON_S3_ROLE_ARN: ROLE });
  await box.ok(['list'], {
    env: { AWS_ACCESS_KEY_ID: 'base', AWS_SECRET_ACCESS_KEY: 's', TFBATON_S3_EXTERNAL_ID: 'ours' },
  });
  await box.ok(['list'], { env: { TFBATON_S3_WEB_IDENTITY_TOKEN_FILE: 'token' } });
  expect(sts.requests).toMatchObject([
    {
      form: { Action: 'AssumeRole', RoleArn: ROLE, ExternalId: 'ours' },
      headers: { authorization: expect.stringContaining('Credential=base/') },
    },
    { form: { Action: 'AssumeRoleWithWebIdentity', RoleArn: ROLE, WebIdentityToken: 'a-web-token' } },
  ]);
});

test("STS's refusal is told at once, in its words", async () => {
  const sts = await standIn(() => [
    403,
    '<ErrorResponse><Error><Code>AccessDenied</Code><Message>Not trusted</Message></Error></ErrorResponse>',
  ]);
  const box = await awsSandbox(webIdentity(sts));
  expect(await box.fails(['list'], 69, 'store-unavailable')).toMatch(/AccessDenied.*Not trusted.*trust policy/);
  expect(sts.requests).toHaveLength(1);
});

test('an STS that hangs, and then fails, is asked again', async () => {
  const sts = await standIn(
    (request, count) => [undefined, [503, '']][count - 1] ?? (count > 2 ? assumed(request) : undefined),
  );
  await (await awsSandbox(webIdentity(sts))).ok(['list', '--store-timeout', '2s']);
  expect(sts.requests).toHaveLength(3);
});

test.for([
  [503, 0],
  [403, 69],
])("a container agent's passing %i ends with %i", async ([status, exitCode]) => {
  const keys = { AccessKeyId: 'issued', SecretAccessKey: 's', Token: 't', Expiration: inAnHour() };
  const agent = await standIn((_, count) => (count <= 3 ? [status, {}] : [200, keys]));
  const box = await awsSandbox({ AWS_CONTAINER_CREDENTIALS_FULL_URI: agent.url });
  expect(await box.run(['list'])).toMatchObject({
    exitCode,
    stderr: expect.stringContaining(exitCode ? 'status: 403' : 'no plans'),
  });
});

test('a renewed credentials file is read after ExpiredToken', async () => {
  const file = (key) => ({ 'home/.aws/credentials': `[default]\naws_access_key_id=${key}\naws_secret_access_key=s\n` });
  let refusals = 0;
  const box = await awsSandbox({}, () => ++refusals && box.write(file('issued')));
  await box.write(file('expired')).ok(['list']);
  expect(refusals).toBe(1);
});

test("Azure exchanges a pod's token, outlasts a 503, and tells a refusal at once", async () => {
  const [tls, proxy] = [privateCertificate(), await startForwardProxy()];
  const answers = [
    [503, {}],
    [200, { access_token: 'issued', token_type: 'Bearer', expires_in: 3600 }],
    [400, { error: 'invalid_request', error_description: 'No matching federated identity' }],
  ];
  const entra = await standIn(({ url }) => {
    if (url.includes('/token')) return answers.shift();
    const base = `${entra.url}/tenant`;
    return [
      200,
      {
        token_endpoint: `${base}/token`,
        authorization_endpoint: `${base}/authorize`,
        issuer: `${base}/v2.0`,
        jwks_uri: `${base}/keys`,
      },
    ];
  }, tls);
  const blobs = await standIn(() => [200, '<EnumerationResults><Blobs/><NextMarker/></EnumerationResults>'], tls);
  const box = new Sandbox({ engine: null }).write({ token: 'a-token-of-the-pod' });
  Object.assign(box.env, {
    TFBATON_STORE: `az://account/plans?endpoint=${blobs.url}`,
    TFBATON_AZURE_CA_BUNDLE: tls.file,
    HTTPS_PROXY: proxy.url,
    AZURE_AUTHORITY_HOST: entra.url,
    AZURE_TENANT_ID: 'tenant',
    AZURE_CLIENT_ID: 'client',
    AZURE_FEDERATED_TOKEN_FILE: box.path('token'),
  });
  await box.ok(['list']);
  expect(entra.requests.at(-1).form).toMatchObject({ client_assertion: 'a-token-of-the-pod', client_id: 'client' });
  expect(blobs.requests).toMatchObject([{ headers: { authorization: 'Bearer issued' } }]);
  expect(await box.fails(['list'], 69, 'store-unavailable')).toMatch(
    /No matching federated identity.*TFBATON_AZURE_SAS/,
  );
  expect(proxy.seen.filter((host) => !host.startsWith('127.0.0.1:'))).toEqual([]);
});

test("Google asks the node's metadata server, past any proxy, and says what to set when there is none", async () => {
  const { url, endpoint } = await storeIn('gcs');
  const proxy = await startForwardProxy();
  const box = new Sandbox({ engine: null });
  Object.assign(box.env, { TFBATON_STORE: url, GCE_METADATA_HOST: new URL(endpoint).host, HTTPS_PROXY: proxy.url });
  expect(await box.fails(['list'], 69, 'store-unavailable')).toContain('TFBATON_GCS_CREDENTIALS');
  expect(await box.json(['list'], { env: { METADATA_SERVER_DETECTION: 'ping-only' } })).toEqual([]);
  expect(proxy.seen).toEqual([]);
});

test("Google's token service is asked again after a hang, and its refusal is told at once", async () => {
  const { url, credentials } = await storeIn('gcs');
  const answers = [
    undefined,
    [200, { access_token: GCS.accessToken, expires_in: 3600 }],
    [400, { error: 'invalid_grant' }],
  ];
  const sts = await standIn(() => answers.shift());
  const box = new Sandbox({ engine: null }).write({
    'google.json': JSON.stringify({ ...JSON.parse(credentials), token_url: sts.url }),
  });
  Object.assign(box.env, { TFBATON_STORE: url, TFBATON_GCS_CREDENTIALS: 'google.json' });
  await box.ok(['list', '--store-timeout', '2s']);
  expect(await box.fails(['list'], 69, 'store-unavailable')).toContain('invalid_grant');
  expect(sts.requests).toHaveLength(3);
});
