import { allFinished, toArray } from '../base/async.ts';
import { BatonError } from '../base/errors.ts';
import { randomId } from '../base/files.ts';
import type { ListOptions, Store } from './store.ts';

const IN_BYTE_ORDER = ['a-b/1', 'a/1', 'a/2', 'a/3', 'b/1'];
const FOLDER_BY_FOLDER = ['a/1', 'a/2', 'a/3', 'a-b/1', 'b/1'];
/** In this order a server that lists by age, either way round, is found out. */
const AS_WRITTEN = ['a/2', 'b/1', 'a/1', 'a-b/1', 'a/3'];

/** Writes a few objects, and says in which order the store lists them. Throws if plans could not be found in it. */
export async function checkListingOrder(store: Store, signal: AbortSignal): Promise<string> {
  const root = `probes/order-${randomId()}/`;
  const list = async (options: ListOptions): Promise<string[]> =>
    (await toArray(store.list(root, signal, options))).map(({ key }) => key.slice(root.length));
  const unsound = (problem: string): BatonError =>
    new BatonError(
      'store-unsound',
      `The store ${store.url} ${problem}, so plans could not be found in it. Use another kind of bucket or server.`,
    );
  try {
    for (const name of AS_WRITTEN) await store.put(root + name, Buffer.alloc(0), signal);
    const [all, folders, later] = await allFinished([
      list({ pageSize: 2 }),
      list({ folders: true }),
      list({ after: `${root}a/2` }),
    ]);
    const isByBytes = all.join() === IN_BYTE_ORDER.join();
    if (!isByBytes && all.join() !== FOLDER_BY_FOLDER.join()) throw unsound('does not list each key once and in order');
    if (folders.sort().join() !== 'a-b/,a/,b/') throw unsound('does not list folders by delimiter');
    if (later.join() !== 'a/3,b/1') throw unsound('loses keys when it lists from a given one');
    return isByBytes ? 'by bytes' : 'folder by folder';
  } finally {
    await Promise.allSettled(AS_WRITTEN.map((name) => store.delete(root + name, signal)));
  }
}
