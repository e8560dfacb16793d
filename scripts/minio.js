// Runs a real MinIO on loopback, for tests and benchmarks.
import { spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CreateBucketCommand, S3Client } from '@aws-sdk/client-s3';
import { freePort, untilServing } from './server.js';
import { OFFLINE } from './tools.js';

export const MINIO = { accessKeyId: 'tfbaton-tests', secretAccessKey: 'loopback-only-secret', bucket: 'plans' };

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
  const endpoint = `http://${address}`;
  const createBucket = () => s3Client(endpoint).send(new CreateBucketCommand({ Bucket: MINIO.bucket }));
  return {
    endpoint,
    stop: await untilServing(server, home, 200, createBucket),
    folder: join(home, 'data', MINIO.bucket),
  };
}
