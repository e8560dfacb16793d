import { BatonError, EXIT } from '../base/errors.ts';

export interface Listed {
  key: string;
  size: number;
  /** When the object was written, in milliseconds since the epoch, by the store's clock. */
  modifiedAt: number;
}

export interface ListOptions {
  /** Lists only keys that sort after this one. */
  after?: string;
  /** How many keys to fetch at a time. A hint for callers that stop early. */
  pageSize?: number;
}

/**
 * Where bytes are kept. Keys are paths of ASCII segments. A call that throws may still have taken effect.
 * A body belongs to the caller again once the call returns, and what `get` returns is the caller's to free.
 * Every backend passes the suite in test/store/conformance.test.ts.
 */
export interface Store {
  /** Names the store in messages, without credentials. It is also a valid `--store`. */
  readonly url: string;

  /** Writes an object. Readers see all of it or none of it, and it is durable on return. */
  put(key: string, body: Uint8Array): Promise<void>;

  /** Writes an object unless the key exists, and says whether it did. Of racing calls, one alone gets true. */
  create(key: string, body: Uint8Array): Promise<boolean>;

  /** Reads an object, or gives undefined. Reading stops once there is more than `most` bytes. */
  get(key: string, most: number): Promise<Buffer | undefined>;

  /** Yields the keys that start with `prefix` in ascending byte order, including every finished write. */
  list(prefix: string, options?: ListOptions): AsyncIterable<Listed>;

  /** Removes an object. A missing one is no error. */
  delete(key: string): Promise<void>;
}

/** Where a backend may keep unfinished writes. They are listed only under this prefix, and old ones are litter. */
export const UNFINISHED = 'tmp/';

/** `transient` may pass on a retry. `unsupported` is a refusal of create-if-absent as such. */
export type FailureKind = 'transient' | 'permanent' | 'unsupported';

export class StoreError extends BatonError {
  constructor(
    readonly kind: FailureKind,
    message: string,
    code = 'store-unavailable',
  ) {
    super(EXIT.unavailable, code, message);
  }
}

/** Runs one store call. `attempt` makes the call, and may be invoked again or abandoned. */
export type Around = <T>(attempt: () => Promise<T>) => Promise<T>;

/** Wraps every call of a store. A listing that is attempted again resumes after its last key. */
export function wrapStore(store: Store, around: Around): Store {
  return {
    url: store.url,
    put: (key, body) => around(() => store.put(key, body)),
    create: (key, body) => around(() => store.create(key, body)),
    get: (key, most) => around(() => store.get(key, most)),
    delete: (key) => around(() => store.delete(key)),
    async *list(prefix, options) {
      let after = options?.after;
      let listing: AsyncIterator<Listed> | undefined;
      const step = async (): Promise<IteratorResult<Listed>> => {
        const current = listing ?? store.list(prefix, { ...options, after })[Symbol.asyncIterator]();
        listing = undefined;
        const result = await current.next();
        listing = current;
        return result;
      };
      for (let result = await around(step); !result.done; result = await around(step)) {
        after = result.value.key;
        yield result.value;
      }
    },
  };
}
