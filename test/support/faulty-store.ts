import { toArray } from '../../src/base/async.ts';
import { Attempt } from '../../src/repository/draft.ts';
import { Keyring } from '../../src/repository/encryption.ts';
import { holdsPlan, listEntries } from '../../src/repository/entries.ts';
import { StoredPlan } from '../../src/repository/stored-plan.ts';
import { countChanges } from '../../src/review/summary.ts';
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
    async *list(prefix, options) {
      yield* await around(`list ${prefix}`, () => toArray(store.list(prefix, options)));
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

/** A store with no I/O, so that a seed alone decides how racing calls interleave. */
export class MemoryStore {
  url = 'memory';

  constructor(objects = []) {
    this.objects = new Map(objects);
  }

  copy() {
    return new MemoryStore(this.objects);
  }

  keys() {
    return [...this.objects.keys()].sort();
  }

  async put(key, body) {
    this.objects.set(key, { body: Buffer.from(body), modifiedAt: Date.now() });
  }

  async create(key, body) {
    return !this.objects.has(key) && this.put(key, body).then(() => true);
  }

  async get(key) {
    return this.objects.get(key)?.body;
  }

  async delete(key) {
    this.objects.delete(key);
  }

  async *list(prefix, { after = '' } = {}) {
    const found = this.keys().filter((key) => key.startsWith(prefix) && key > after);
    yield* found.map((key) => {
      const { body, modifiedAt } = this.objects.get(key);
      return { key, size: body.length, modifiedAt };
    });
  }
}

export async function beginPlan(store, stack = 'app', recipients = []) {
  const attempt = await Attempt.begin(store, stack, recipients);
  await attempt.add('plan', [Buffer.from(`a plan of ${stack}`)]);
  const changes = countChanges({ resources: [], outputs: [] });
  const commit = (more) =>
    attempt.commit({ engine: { version: '1' }, hasChanges: true, changes, ...more }, new Keyring());
  return { attempt, commit };
}

const RECORDS = { pending: [], ready: ['ready'], rejected: ['rejected'], applying: ['ready', 'claim-1'] };

/** Stores a plan with the given status, for tests that need no engine to read it. */
export async function storePlan(store, status = 'ready', stack = 'app', description = {}) {
  const plan = await (await beginPlan(store, stack)).commit(description);
  for (const name of RECORDS[status] ?? RECORDS.applying) await plan.record(name);
  if (!RECORDS[status]) await plan.record(`result-1-${status}`, { outcome: status });
  return plan;
}

/** Opens each plan that `list` would show, newest first. */
export async function plansIn(store, stack = 'app') {
  const entries = (await toArray(listEntries(store, stack))).filter(holdsPlan);
  return Promise.all(entries.map((entry) => StoredPlan.open(store, entry, new Keyring())));
}
