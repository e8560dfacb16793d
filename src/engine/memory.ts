import type { Environment } from '../base/variables.ts';
import type { Engine } from './engine.ts';

/** `show` takes about a hundred times the plan file's size, and starts the providers again. */
const MEMORY_PER_BYTE = 150;
const MEMORY_FOR_PROVIDERS = 1 << 30;

/** Go's heap then grows to five times its live data, where by default it grows to twice that. */
const RELAXED = { GOGC: '400' };
const RELAXED_GROWTH = 3;

/** A generous guess at the memory of a command that reads a plan file of this size, or none. */
export function memoryToRead(planSize: number): number {
  return MEMORY_FOR_PROVIDERS + MEMORY_PER_BYTE * planSize;
}

/**
 * Gives `work` the variables that make the engine collect its garbage less often, if there is memory to spare and the
 * user has not tuned that. It is for commands that hold no state lock and start each provider at most once. A plan's
 * memory cannot be foreseen, and an apply must never risk being killed.
 */
export async function withSpareMemory<T>(
  { run, env }: Pick<Engine, 'run' | 'env'>,
  usual: number,
  work: (tuning: Environment) => Promise<T>,
): Promise<T> {
  // Commands that start together would all count on the same free memory.
  const promised = run.share('memory promised to engines', () => ({ bytes: 0 }));
  const wanted = RELAXED_GROWTH * usual;
  if (env.GOGC || env.GOMEMLIMIT || run.host.availableMemory() < promised.bytes + wanted) return work({});
  promised.bytes += wanted;
  try {
    return await work(RELAXED);
  } finally {
    promised.bytes -= wanted;
  }
}
