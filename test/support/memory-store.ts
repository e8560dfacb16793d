/** A store with no I/O, so that a seed alone decides how racing calls interleave. It passes the conformance suite. */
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

  async put(key, body, signal) {
    signal?.throwIfAborted();
    this.objects.set(key, { body: Buffer.from(body), modifiedAt: Date.now() });
  }

  async create(key, body, signal) {
    signal?.throwIfAborted();
    return !this.objects.has(key) && this.put(key, body).then(() => true);
  }

  async get(key, maxBytes = Number.POSITIVE_INFINITY, signal = undefined) {
    signal?.throwIfAborted();
    const body = this.objects.get(key)?.body;
    return body && Buffer.from(body.subarray(0, maxBytes + 1));
  }

  async delete(key, signal) {
    signal?.throwIfAborted();
    this.objects.delete(key);
  }

  async *list(prefix, signal, { after = '', folders = false } = {}) {
    signal?.throwIfAborted();
    const shown = (key) => (folders ? key.slice(0, key.indexOf('/', prefix.length) + 1 || undefined) : key);
    const found = new Set(
      this.keys()
        .filter((key) => key.startsWith(prefix))
        .map(shown),
    );
    yield* [...found]
      .filter((key) => key > after)
      .map((key) => {
        const { body, modifiedAt } = this.objects.get(key) ?? { body: [], modifiedAt: 0 };
        return { key, size: body.length, modifiedAt };
      });
  }
}
