// Runs a real MinIO on loopback, for tests and benchmarks.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CreateBucketCommand, S3Client } from '@aws-sdk/client-s3';
import { OFFLINE } from './tools.js';

export const MINIO = { accessKeyId: 'tfbaton-tests', secretAccessKey: 'loopback-only-secret', bucket: 'plans' };

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

export function s3Client(endpoint) {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const { accessKeyId, secretAccessKey } = MINIO;
  return new S3Client({
    endpoint,
    region: 'us-east-1',
    forcePathStyle: true,
    credentials: { accessKeyId, secretAccessKey },
  });
}

/** Starts MinIO with one empty bucket. */
export async function startMinio(program) {
  const home = mkdtempSync(join(tmpdir(), 'minio-'));
  mkdirSync(join(home, 'data'));
  const address = `127.0.0.1:${await freePort()}`;
  const credentials = { MINIO_ROOT_USER: MINIO.accessKeyId, MINIO_ROOT_PASSWORD: MINIO.secretAccessKey };
  const args = [
    'server',
    '--quiet',
    '--address',
    address,
    '--console-address',
    `127.0.0.1:${await freePort()}`,
    join(home, 'data'),
  ];
  const server = spawn(program, args, {
    env: { HOME: home, MINIO_BROWSER: 'off', ...OFFLINE, ...credentials },
    stdio: 'ignore',
  });
  const exited = once(server, 'exit');
  const stop = async () => {
    server.kill('SIGKILL');
    await exited;
    rmSync(home, { recursive: true, force: true });
  };
  const endpoint = `http://${address}`;
  for (let tries = 1; ; tries++) {
    try {
      await s3Client(endpoint).send(new CreateBucketCommand({ Bucket: MINIO.bucket }));
      return { endpoint, stop, folder: join(home, 'data', MINIO.bucket) };
    } catch (error) {
      if (tries === 200 || server.exitCode !== null) throw await stop().then(() => error);
      await sleep(200);
    }
  }
}
