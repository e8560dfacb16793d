import { randomUUID } from 'node:crypto';
import { afterAll, inject } from 'vitest';
import { AZURITE, startAzurite } from '../../scripts/azurite.js';
import { GCS, startGcsDouble } from '../../scripts/gcs-double.js';
import { MINIO } from '../../scripts/minio.js';
import { S3_CREDENTIALS } from './sandbox.ts';
import { tools } from './tools.ts';

const CLOUDS = {
  async s3() {
    return { endpoint: inject('s3Endpoint'), root: `s3://${MINIO.bucket}`, env: S3_CREDENTIALS };
  },
  async azure() {
    const root = `az://${AZURITE.account}/${AZURITE.container}`;
    return { ...(await startAzurite(tools.azurite)), root, env: { TFBATON_AZURE_ACCOUNT_KEY: AZURITE.key } };
  },
  async gcs() {
    const double = await startGcsDouble();
    return { ...double, root: `gs://${GCS.bucket}`, env: { TFBATON_GCS_CREDENTIALS: double.credentials } };
  },
};

/**
 * Call it at the top of a test file. It gives a function from a cloud's name to a new, empty store there: its `url`, the
 * `env` that opens it, and its URL `via` another endpoint. Servers start when first used, and end with the file.
 */
export function useClouds() {
  const started = new Map();
  afterAll(() => Promise.all([...started.values()].map(async (cloud) => (await cloud).stop?.())));
  return async (name, prefix = randomUUID()) => {
    if (!started.has(name)) started.set(name, CLOUDS[name]());
    const cloud = await started.get(name);
    const via = (endpoint) => `${cloud.root}/${prefix}?endpoint=${endpoint}`;
    return { ...cloud, url: via(cloud.endpoint), via };
  };
}
