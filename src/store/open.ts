import type { Run } from '../runtime/run.ts';
import { DirectoryStore } from './directory.ts';
import type { Scheme } from './location.ts';
import { defaultStoreFolder, folderOf, parseStoreUrl, schemeOf } from './location.ts';
import { retrying } from './retry.ts';
import { parseS3Location } from './s3/location.ts';
import type { Store } from './store.ts';
import { wrapStore } from './store.ts';

export interface StoreOptions {
  store?: string;
  storeTimeout: number;
  storeRetries: number;
}

type Backend = (run: Run, url: URL, options: StoreOptions) => Promise<Store>;

/** The backends by URL scheme. Each is loaded only when it is used. */
const BACKENDS: Record<Scheme, Backend> = {
  file: async (_run, url) => new DirectoryStore(folderOf(url)),
  async s3(run, url, { storeTimeout }) {
    const { S3Store } = await import('./s3/store.ts');
    return new S3Store(run, parseS3Location(url, run.env), storeTimeout);
  },
};

/** Opens the store that the options name. What it holds open is released when the run closes. */
export async function openStore(run: Run, options: StoreOptions): Promise<Store> {
  const url = parseStoreUrl(options.store ?? defaultStoreFolder(run.env), run.cwd);
  return wrapStore(await BACKENDS[schemeOf(url)](run, url, options), retrying(options.storeRetries, run.log));
}
