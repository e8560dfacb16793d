import type { Entry } from './entries.ts';
import { lastRealTry, outcomeOf, statusOf } from './status.ts';

/** The last applied plan among a stack's slots, which come newest first. */
export async function findLastApplied(entries: Iterable<Entry> | AsyncIterable<Entry>): Promise<Entry | undefined> {
  for await (const entry of entries) if (wasApplied(entry)) return entry;
  return undefined;
}

/** A plan whose manifest is gone counts too. Skipping it would pass an older one off as current. */
export function wasApplied(entry: Entry): boolean {
  const status = statusOf(entry);
  return status === 'applied' || (status === 'damaged' && outcomeOf(entry, lastRealTry(entry)) === 'applied');
}
