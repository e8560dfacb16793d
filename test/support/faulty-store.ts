import { toArray } from '../../src/base/async.ts';
import { StoreError } from '../../src/store/store.ts';

/** Passes every call through `around(call, proceed)`, where `call` reads like `put <key>`. A listing is one call. */
export function intercepted(store, around) {
  const wrap =
    (operation) =>
    (key, ...rest) =>
      around(`${operation} ${key}`, () => store[operation](key, ...rest));
  return {
    url: store.url,
    put: wrap('put'),
    create: wrap('create'),
    get: wrap('get'),
    delete: wrap('delete'),
    async *list(prefix, ...rest) {
      yield* await around(`list ${prefix}`, () => toArray(store.list(prefix, ...rest)));
    },
  };
}

/** How a call fails. After `and all later calls` nothing more reaches the store, as when the process has died. */
export const FAILURES = [
  'before it takes effect',
  'after it takes effect',
  'after it takes effect, and all later calls',
];

/**
 * Fails the call named `target`. Calls run side by side, so they are named by what they do and not by their position.
 * `calls` collects the names.
 */
export function failing(store, target, failure) {
  const counts = new Map();
  const faulty = intercepted(store, async (call, proceed) => {
    const kind = call.replace(/\d{17}-[0-9a-f]{16}|[0-9a-f]{32}|\d{17}/g, '*');
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    const name = `${kind} #${counts.get(kind)}`;
    faulty.calls.push(name);
    if (name === target) {
      faulty.fired = true;
      if (failure.startsWith('after')) await proceed();
    } else if (!(faulty.fired && failure.endsWith('later calls'))) return proceed();
    throw new StoreError('permanent', `Injected failure of ${name}.`);
  });
  return Object.assign(faulty, { calls: [], fired: false });
}
