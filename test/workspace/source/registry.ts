import { createHash } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { execa } from 'execa';
import { pack } from 'tar-stream';
import { afterAll, beforeAll } from 'vitest';
import { freePort } from '../../../scripts/server.js';
import { until } from '../../support/sandbox.ts';
import { tools } from '../../support/tools.ts';

export const LOGIN = { username: 'flux', password: 'registry-5ecret' };
export const AUTHORIZATION = `Basic ${btoa(`${LOGIN.username}:${LOGIN.password}`)}`;
export const FLUX_LAYER = 'application/vnd.cncf.flux.content.v1.tar+gzip';
const PASSWORD_HASH = '$2y$04$abcdefghijklmnopqrstuul5hsZY.2EbINbVdFI6vgJWCtdIpEf.u';

export const digestOf = (bytes) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
export const dockerConfig = (host, login = LOGIN) => JSON.stringify({ auths: { [host]: login } });

/** A gzipped tar. Each value is a file's text, or else a tar header. */
export async function layerOf(files) {
  const packer = pack();
  for (const [name, entry] of Object.entries(files)) {
    if (typeof entry === 'string') packer.entry({ name }, entry);
    else packer.entry({ name, ...entry });
  }
  packer.finalize();
  return gzipSync(await buffer(packer));
}

/** Gives the enclosing suite the Distribution project's registry on loopback, with a login and without TLS. */
export function useRegistry() {
  let server;
  let folder = '';
  const call = async (method, path, body, type = 'application/octet-stream') => {
    const headers = { authorization: AUTHORIZATION, 'content-type': type };
    const response = await fetch(new URL(path, `http://${registry.host}`), { method, body, headers });
    if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
    return response;
  };
  const registry = {
    host: '',
    /** The file in which the server keeps a manifest or a layer. */
    fileOf: (digest) => join(folder, 'docker/registry/v2/blobs/sha256', digest.slice(7, 9), digest.slice(7), 'data'),
    /** Pushes layers, by their media types, in the shape that Flux gives an artifact. Returns its digest. */
    async push(repository, tag, layers) {
      const upload = async ([mediaType, bytes]) => {
        const { headers } = await call('POST', `/v2/${repository}/blobs/uploads/`);
        await call('PUT', `${headers.get('location')}&digest=${digestOf(bytes)}`, bytes);
        return { mediaType, digest: digestOf(bytes), size: bytes.length };
      };
      const mediaType = 'application/vnd.oci.image.manifest.v1+json';
      const config = await upload(['application/vnd.cncf.flux.config.v1+json', Buffer.from('{}')]);
      const manifest = JSON.stringify({
        schemaVersion: 2,
        mediaType,
        config,
        layers: await Promise.all(Object.entries(layers).map(upload)),
      });
      await call('PUT', `/v2/${repository}/manifests/${tag}`, manifest, mediaType);
      return digestOf(manifest);
    },
  };

  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), 'registry-'));
    registry.host = `127.0.0.1:${await freePort()}`;
    const [logins, config] = [join(folder, 'htpasswd'), join(folder, 'config.yaml')];
    writeFileSync(logins, `${LOGIN.username}:${PASSWORD_HASH}\n`);
    const storage = { filesystem: { rootdirectory: folder } };
    writeFileSync(
      config,
      JSON.stringify({
        version: '0.1',
        storage,
        http: { addr: registry.host },
        auth: { htpasswd: { realm: 'tests', path: logins } },
      }),
    );
    server = execa(tools['docker-registry'], ['serve', config], {
      reject: false,
      stdio: 'ignore',
      env: { OTEL_TRACES_EXPORTER: 'none' },
    });
    await until(() => call('GET', '/v2/').catch(() => false));
  });

  afterAll(async () => {
    server?.kill('SIGKILL');
    await server;
    rmSync(folder, { recursive: true, force: true });
  });
  return registry;
}
