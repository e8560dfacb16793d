import { stop } from '../runtime/stop.ts';
import { DirectoryStore } from './directory.ts';
import { parseLocation } from './location.ts';
import { withRetries } from './retry.ts';
import { type Store, wrapStore } from './store.ts';

export interface StoreOptions {
  store?: string;
  storeTimeout: number;
  storeRetries: number;
}

export async function openStore({ store, storeTimeout, storeRetries }: StoreOptions): Promise<Store> {
  const location = parseLocation(store);
  const backend =
    location.kind === 's3'
      ? new (await import('./s3/store.ts')).S3Store(location, storeTimeout)
      : new DirectoryStore(location.path);
  return wrapStore(withRetries(backend, storeRetries), (attempt) => stop.cancellable(attempt));
}
