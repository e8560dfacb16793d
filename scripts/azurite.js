// Runs Azurite, Microsoft's emulator of Azure Blob Storage, on loopback, for tests and benchmarks.
import { spawn } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ContainerClient, StorageSharedKeyCredential } from '@azure/storage-blob';
import { freePort, untilServing } from './server.js';

export const AZURITE = { account: 'tfbatontests', key: btoa('loopback-only-secret'), container: 'plans' };

/** Starts Azurite with one empty container. */
export async function startAzurite(program) {
  const { account, key } = AZURITE;
  const home = mkdtempSync(join(tmpdir(), 'azurite-'));
  const port = await freePort();
  const flags = `--blobHost 127.0.0.1 --blobPort ${port} --inMemoryPersistence --skipApiVersionCheck --disableTelemetry --silent`;
  const server = spawn(process.execPath, [program, ...flags.split(' ')], {
    cwd: home,
    env: { HOME: home, AZURITE_ACCOUNTS: `${account}:${key}` },
    stdio: 'ignore',
  });
  const endpoint = `http://127.0.0.1:${port}`;
  const container = new ContainerClient(
    `${endpoint}/${account}/${AZURITE.container}`,
    new StorageSharedKeyCredential(account, key),
    {
      retryOptions: { maxTries: 1 },
    },
  );
  return { endpoint, container, stop: await untilServing(server, home, 500, () => container.create()) };
}
