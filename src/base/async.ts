const LONGEST_TIMER = 2 ** 31 - 1;

/** `setTimeout`, without firing at once for a delay of more than 24 days. */
export function after(ms: number, action: () => void): NodeJS.Timeout {
  return setTimeout(action, Math.min(ms, LONGEST_TIMER));
}

/** Waits, or rejects with the signal's reason as soon as it aborts. */
export async function sleep(ms: number, signal: AbortSignal): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  const elapsed = (): Promise<void> => new Promise((resolve) => (timer = after(ms, resolve)));
  await abandonOnAbort(signal, elapsed).finally(() => clearTimeout(timer));
}

/** Calls the listener when the signal aborts, and not if it already has. Returns the function that removes it. */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  signal.addEventListener('abort', listener, { once: true });
  return () => signal.removeEventListener('abort', listener);
}

/**
 * For work that takes no signal, such as a read from a terminal. After an abort it gets `graceMs` to end by itself,
 * and is then left running while the signal's reason is thrown.
 */
export async function abandonOnAbort<T>(signal: AbortSignal, work: () => Promise<T>, graceMs = 0): Promise<T> {
  signal.throwIfAborted();
  let timer: NodeJS.Timeout | undefined;
  let unlisten = (): void => {};
  const abandoned = new Promise<never>((_, reject) => {
    unlisten = onAbort(signal, () => (timer = after(graceMs, () => reject(signal.reason))));
  });
  try {
    return await Promise.race([work(), abandoned]);
  } finally {
    unlisten();
    clearTimeout(timer);
  }
}

/** Waits for the work, but for no longer than `ms`. Gives undefined when the time runs out first. */
export async function within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const expiry = new Promise<undefined>((resolve) => {
    timer = after(ms, () => resolve(undefined));
  });
  try {
    return await Promise.race([work, expiry]);
  } finally {
    clearTimeout(timer);
  }
}

/** Lets a promise be awaited later without counting as unhandled in the meantime. */
export function awaitedLater<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}

/** `Promise.all`, but nothing is still running when it throws, so clean-up cannot race a straggler. */
export async function allFinished<T extends readonly unknown[] | []>(
  work: T,
): Promise<{ -readonly [K in keyof T]: Awaited<T[K]> }> {
  await Promise.allSettled(work);
  return Promise.all(work);
}

/** Maps items with at most `width` calls under way, and yields the results in order. */
export async function* mapAhead<T, R>(
  items: Iterable<T> | AsyncIterable<T>,
  width: number,
  map: (item: T) => Promise<R>,
): AsyncGenerator<R> {
  const underWay: Promise<R>[] = [];
  try {
    for await (const item of items) {
      underWay.push(awaitedLater(map(item)));
      if (underWay.length >= width) yield await (underWay.shift() as Promise<R>);
    }
    while (underWay.length > 0) yield await (underWay.shift() as Promise<R>);
  } finally {
    await Promise.allSettled(underWay);
  }
}

export async function toArray<T>(items: AsyncIterable<T>, limit = Number.POSITIVE_INFINITY): Promise<T[]> {
  const taken: T[] = [];
  for await (const item of items) if (taken.push(item) >= limit) break;
  return taken;
}

/** Computes a value on first use. */
export function once<T>(compute: () => T): () => T {
  let made: { value: T } | undefined;
  return () => {
    made ??= { value: compute() };
    return made.value;
  };
}

/** Lets work that was just started get under way, before the caller does something that blocks. */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}
