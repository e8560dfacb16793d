import { join } from 'node:path';
import * as z from 'zod/mini';
import { allFinished } from '../base/async.ts';
import { randomId, realPath, statIfPresent } from '../base/files.ts';
import { sha256 } from '../base/hash.ts';
import { log } from '../cli/terminal/terminal.ts';
import { type LockedProvider, lockedProviders, packagePath } from '../engine/lock-file.ts';
import type { Store } from '../store/store.ts';
import { packTree } from '../workspace/pack.ts';
import { Restoration } from '../workspace/restore.ts';
import { scanTree } from '../workspace/scan.ts';
import type { LocatedPart } from './parts.ts';
import { readPart, writePart } from './parts.ts';
import { createOwn, decodeDocument, LARGEST_DOCUMENT, stamped } from './records.ts';
import { partSchema } from './schema.ts';

export const PROVIDERS = 'providers/';
export const DESCRIPTOR = 'package.json';

const descriptorSchema = z.object({ upload: z.string().check(z.regex(/^[0-9a-f]{16}$/)), part: partSchema });
const EVERYTHING = { leavesOut: () => false, isGenerated: () => false };

/** Where a package is kept. Plans share it when they lock the same version with the same hashes. */
export function packagePrefix(provider: LockedProvider, platform: string): string {
  return `${PROVIDERS}${packagePath(provider, platform)}/${sha256(provider.hashes.join('\n')).slice(0, 32)}/`;
}

/** Uploads the stack's installed providers that the store lacks, and returns the prefixes of all. */
export async function shareProviders(store: Store, dir: string, dataDir: string, platform: string): Promise<string[]> {
  const share = async (provider: LockedProvider): Promise<string[]> => {
    const folder = realPath(join(dataDir, 'providers', packagePath(provider, platform)));
    // A provider that is overridden for development is locked but not installed.
    if (!statIfPresent(folder)) return [];
    const prefix = packagePrefix(provider, platform);
    if (await store.get(prefix + DESCRIPTOR, 0)) return [prefix];
    log.info(`Storing the provider ${provider.address} ${provider.version}`);
    const upload = randomId();
    const part = await writePart(store, prefix + upload, packTree(scanTree(folder, EVERYTHING)));
    // If another plan got there first, its upload stands and prune sweeps this one.
    await createOwn(store, prefix + DESCRIPTOR, stamped({ upload, part }));
    return [prefix];
  };
  return (await allFinished(lockedProviders(dir).map(share))).flat();
}

export async function locatePackage(store: Store, prefix: string): Promise<LocatedPart> {
  const key = prefix + DESCRIPTOR;
  const { upload, part } = decodeDocument(key, await store.get(key, LARGEST_DOCUMENT), descriptorSchema);
  return { prefix: prefix + upload, part };
}

export async function unpackProvider(store: Store, prefix: string, folder: string): Promise<void> {
  const restoration = new Restoration({ root: folder });
  try {
    await restoration.stage(readPart(store, await locatePackage(store, prefix)));
    restoration.publish(folder);
  } finally {
    restoration.discard();
  }
}
