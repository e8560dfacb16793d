// A stand-in for Google Cloud Storage on loopback, for tests and benchmarks. It has the part of the JSON API that the
// store uses, and the two ways to get a token: the metadata server, and the token exchange of workload identity federation.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';

export const GCS = { bucket: 'plans', subjectToken: 'a-token-of-the-cluster', accessToken: 'loopback-only-token' };

const TOKEN = { access_token: GCS.accessToken, token_type: 'Bearer', expires_in: 3600 };

/** Starts it with one empty bucket. `credentials` is the JSON of a credentials file that it accepts. */
export async function startGcsDouble() {
  const objects = new Map();
  const server = createServer(async (request, response) => {
    const sent = await buffer(request).catch(() => undefined);
    if (!sent) return;
    const [status, body = ''] = answer(objects, request, sent);
    const isJson = typeof body === 'object' && !Buffer.isBuffer(body);
    response.writeHead(status, {
      'metadata-flavor': 'Google',
      'content-type': isJson ? 'application/json' : 'text/plain',
    });
    response.end(isJson ? JSON.stringify(body) : body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const endpoint = `http://127.0.0.1:${server.address().port}`;
  const home = mkdtempSync(join(tmpdir(), 'gcs-'));
  writeFileSync(join(home, 'token'), GCS.subjectToken);
  const credentials = JSON.stringify({
    type: 'external_account',
    audience: 'tests',
    subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
    token_url: `${endpoint}/v1/token`,
    credential_source: { file: join(home, 'token') },
  });
  const stop = async () => {
    server.close().closeAllConnections();
    rmSync(home, { recursive: true, force: true });
  };
  return { endpoint, credentials, stop };
}

function answer(objects, { method, url, headers }, body) {
  const { pathname, searchParams } = new URL(url, 'http://127.0.0.1');
  const query = Object.fromEntries(searchParams);
  if (pathname.startsWith('/computeMetadata/')) {
    if (headers['metadata-flavor'] !== 'Google') return [403];
    return pathname.endsWith('/token') ? [200, TOKEN] : [pathname.endsWith('/instance') ? 200 : 404];
  }
  if (pathname === '/v1/token') {
    const isKnown = new URLSearchParams(body.toString()).get('subject_token') === GCS.subjectToken;
    return isKnown ? [200, TOKEN] : [400, { error: 'invalid_grant', error_description: 'The token is not known.' }];
  }

  const refuse = (code, reason, message) => [
    code,
    query.alt === 'media' ? message : { error: { code, message, errors: [{ reason }] } },
  ];
  const [, upload, bucket, escaped] = /^(\/upload)?\/storage\/v1\/b\/([^/]+)\/o(?:\/([^/]+))?$/.exec(pathname) ?? [];
  if (headers.authorization !== `Bearer ${GCS.accessToken}`) return refuse(401, 'authError', 'Invalid Credentials');
  if (bucket !== GCS.bucket) return refuse(404, 'notFound', 'The specified bucket does not exist.');
  if (upload) {
    if (method !== 'POST' || query.uploadType !== 'media') return refuse(400, 'invalid', 'Not a simple upload');
    const hash = `md5=${createHash('md5').update(body).digest('base64')}`;
    if ((headers['x-goog-hash'] ?? hash) !== hash) return refuse(400, 'invalid', "Provided MD5 hash doesn't match");
    if (query.ifGenerationMatch === '0' && objects.has(query.name))
      return refuse(412, 'conditionNotMet', 'Precondition Failed');
    objects.set(query.name, { body, time: new Date().toISOString() });
    return [200, { kind: 'storage#object', name: query.name }];
  }
  if (!escaped) return [200, listing(objects, query)];
  const name = decodeURIComponent(escaped);
  if (!objects.has(name)) return refuse(404, 'notFound', `No such object: ${bucket}/${name}`);
  if (method === 'DELETE') return objects.delete(name) && [204];
  return [200, query.alt === 'media' ? objects.get(name).body : { kind: 'storage#object', name }];
}

/** Its pages are one short of what is asked for, as the service's may be. */
function listing(objects, { prefix = '', delimiter, startOffset = '', maxResults = 1000, pageToken }) {
  const shown = (name) => (delimiter ? name.slice(0, name.indexOf(delimiter, prefix.length) + 1 || undefined) : name);
  const last = pageToken ? Buffer.from(pageToken, 'base64').toString() : '';
  const names = [...objects.keys()].filter((name) => name.startsWith(prefix) && name >= startOffset).map(shown);
  const rest = [...new Set(names)].filter((name) => name > last).sort();
  const page = rest.slice(0, Math.max(1, maxResults - 1));
  const items = page
    .filter((name) => objects.has(name))
    .map((name) => {
      const { body, time } = objects.get(name);
      return { name, size: String(body.length), timeCreated: time, updated: time };
    });
  const prefixes = page.filter((name) => !objects.has(name));
  return {
    kind: 'storage#objects',
    ...(items.length > 0 && { items }),
    ...(prefixes.length > 0 && { prefixes }),
    ...(rest.length > page.length && { nextPageToken: Buffer.from(page.at(-1)).toString('base64') }),
  };
}
