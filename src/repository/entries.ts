import { toArray } from '../base/async.ts';
import type { Store } from '../store/store.ts';
import { PLANS, recordPrefix, SLOT_ID, type Slot, stackOfFolder, stackPrefix } from './layout.ts';

/** What the key names of one slot say. Nothing here needed an object to be read. */
export interface Entry extends Slot {
  /** The digest in the manifest's name, once there is a manifest. */
  digest?: string;
  /** The names of the objects in the slot, without `.json`. */
  records: Set<string>;
  modifiedAt: number;
}

export const OUTCOMES = ['applied', 'failed', 'interrupted', 'state-lost', 'released'] as const;
export type Outcome = (typeof OUTCOMES)[number];

export type Status =
  | 'planning'
  | 'aborted'
  | 'empty'
  | 'pruned'
  | 'damaged'
  | 'pending'
  | 'ready'
  | 'rejected'
  | 'discarded'
  | 'applying'
  | Exclude<Outcome, 'released'>;

const FIRST_PAGE = 20;
/** What can arrive in a slot just after prune has emptied it. */
const LATE_RECORD = /^(approved|discarded|claim-\d+|result-\d+-released|part-\d+-(apply-log|outputs|applied-values))$/;

/** The slots of a stack, newest first. `idPrefix` narrows them, and `after` skips up to and including that slot. */
export async function* listEntries(
  store: Store,
  stack: string,
  { idPrefix = '', after, pageSize = FIRST_PAGE }: { idPrefix?: string; after?: string; pageSize?: number } = {},
): AsyncGenerator<Entry> {
  const prefix = stackPrefix(PLANS, stack);
  let entry: Entry | undefined;
  for await (const object of store.list(prefix + idPrefix, { pageSize, after: after && `${prefix}${after}/~` })) {
    const [, id = '', name = ''] = /^([^/]+)\/([^/]+)\.json$/.exec(object.key.slice(prefix.length)) ?? [];
    if (!SLOT_ID.test(id)) continue;
    if (entry?.id !== id) {
      if (entry) yield entry;
      entry = { stack, id, records: new Set(), modifiedAt: 0 };
    }
    entry.records.add(name);
    entry.digest ??= /^([0-9a-f]{32})\.manifest$/.exec(name)?.[1];
    entry.modifiedAt = Math.max(entry.modifiedAt, object.modifiedAt);
  }
  if (entry) yield entry;
}

/** Lists one slot again. */
export async function reloadEntry(store: Store, slot: Slot): Promise<Entry> {
  const idPrefix = recordPrefix(slot).slice(stackPrefix(PLANS, slot.stack).length);
  const [entry] = await toArray(listEntries(store, slot.stack, { idPrefix, pageSize: 1000 }));
  return entry ?? { stack: slot.stack, id: slot.id, records: new Set(), modifiedAt: 0 };
}

/** Finds each stack with one short listing, by skipping past the keys of the one before. */
export async function listStacks(store: Store, area = PLANS): Promise<string[]> {
  const stacks: string[] = [];
  for (let after: string | undefined; ; ) {
    const [first] = await toArray(store.list(area, { after, pageSize: 1 }), 1);
    if (!first) return stacks;
    const [folder = '', below] = first.key.slice(area.length).split('/');
    const skip = `${area}${folder}/~`;
    if (below !== undefined && first.key < skip) stacks.push(stackOfFolder(folder));
    after = below !== undefined && first.key < skip ? skip : first.key;
  }
}

/** The highest try that the records mention, or 0. */
export function lastTry({ records }: Entry): number {
  return Math.max(0, ...[...records].map((name) => Number(/^(?:claim|result|part)-(\d+)/.exec(name)?.[1] ?? 0)));
}

export function outcomeOf({ records }: Entry, attempt: number): Outcome | undefined {
  if (records.has(`part-${attempt}-errored-state`)) return 'state-lost';
  return OUTCOMES.find((outcome) => records.has(`result-${attempt}-${outcome}`));
}

/** The last try that got as far as the engine, or still may. */
export function lastRealTry(entry: Entry): number {
  let attempt = lastTry(entry);
  while (attempt > 0 && outcomeOf(entry, attempt) === 'released') attempt--;
  return attempt;
}

export function statusOf(entry: Entry): Status {
  const has = (name: string): boolean => entry.records.has(name);
  const attempt = lastRealTry(entry);
  const outcome = attempt === 0 ? undefined : (outcomeOf(entry, attempt) ?? 'applying');
  if (entry.digest && (outcome === 'applying' || outcome === 'applied' || outcome === 'state-lost')) return outcome;
  // A prune that yields to a claim leaves its mark. That bars further claims, but does not hide what the runner did.
  if (has('pruned') && !(entry.digest && outcome)) return 'pruned';
  if ([...entry.records].every((name) => LATE_RECORD.test(name))) return 'pruned';
  if (has('aborted')) return 'aborted';
  if (!entry.digest) {
    if (has('ready') || has('rejected') || attempt > 0) return 'damaged';
    return has('empty') ? 'empty' : 'planning';
  }
  if (has('discarded')) return 'discarded';
  if (outcome === 'failed' || outcome === 'interrupted') return outcome;
  if (has('rejected')) return 'rejected';
  return has('ready') ? 'ready' : 'pending';
}

/** Whether the slot holds a plan, or should. */
export function holdsPlan(entry: Entry): boolean {
  return !['planning', 'aborted', 'empty', 'pruned'].includes(statusOf(entry));
}
