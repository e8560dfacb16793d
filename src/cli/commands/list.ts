import { mapAhead, toArray } from '../../base/async.ts';
import { unlessDamaged } from '../../base/errors.ts';
import { table } from '../../base/text.ts';
import { formatDuration } from '../../base/units.ts';
import { listingOf } from '../../operations/results.ts';
import { stackName } from '../../operations/stack-name.ts';
import { Keyring } from '../../repository/encryption.ts';
import { type Entry, holdsPlan, listEntries, listStacks, reloadEntry } from '../../repository/entries.ts';
import { checkStackName, timeOfSlot } from '../../repository/layout.ts';
import { parseRef, refOf, resolveRef } from '../../repository/refs.ts';
import type { Counts } from '../../repository/schema.ts';
import { StoredPlan } from '../../repository/stored-plan.ts';
import { tally } from '../../review/sections.ts';
import { openStore } from '../../store/open.ts';
import type { Store } from '../../store/store.ts';
import type { Command } from '../command.ts';
import { log } from '../terminal/terminal.ts';
import { READING } from './groups.ts';

const TABLE_ROWS = 50;

interface Row {
  ref: string | null;
  stack: string;
  status: string;
  createdAt: string;
  approved?: boolean;
  changes?: Counts;
  hasChanges?: boolean;
}

export const listCommand: Command = {
  name: 'list',
  operands: ['[stack]'],
  summary: 'List plans, newest first, with their status',
  options: { Listing: ['limit', 'before'], ...READING },
  examples: ['tfbaton list', 'tfbaton list network --limit 10 --json'],
  async run({ args, settings, dir }) {
    const store = await openStore(settings);
    const named = args[0] ?? settings.stack;
    const limit = (settings.limit ?? (settings.json ? 0 : TABLE_ROWS)) || Number.POSITIVE_INFINITY;
    const query = settings.before && parseRef(settings.before, () => named ?? stackName(dir, settings));
    const after = query ? (await resolveRef(store, query)).id : undefined;

    const entries: Entry[] = [];
    for (const stack of named === undefined ? await listStacks(store) : [checkStackName(named)]) {
      let taken = 0;
      for await (const entry of listEntries(store, stack, { after, pageSize: Math.min(1000, 8 * (limit + 2)) })) {
        if (!holdsPlan(entry)) continue;
        entries.push(entry);
        if (++taken > limit) break;
      }
    }
    const page = entries.sort((a, b) => (a.id < b.id ? -1 : 1)).slice(0, limit);
    const rows = (await toArray(mapAhead(page, 16, (entry) => rowOf(store, entry)))).flat();
    if (entries.length > limit) log.info(`There are older plans. Add --limit 0, or --before ${rows.at(-1)?.ref}`);
    if (rows.length === 0) log.info(`There are no plans${named ? ` of ${named}` : ''} in ${store.url}`);
    return {
      json: rows,
      text: rows.length > 0 ? table([['REF', 'STATUS', 'AGE', 'CHANGES'], ...rows.map(cells)]) : undefined,
    };
  },
};

/** One damaged plan must not hide the others. One that was pruned since the listing gives no row. */
async function rowOf(store: Store, entry: Entry): Promise<Row[]> {
  const plan = await unlessDamaged(StoredPlan.open(store, entry, new Keyring()));
  if (plan) return [listingOf(plan)];
  if (!holdsPlan(await reloadEntry(store, entry))) return [];
  return [
    { ref: refOf(entry), stack: entry.stack, status: 'damaged', createdAt: new Date(timeOfSlot(entry)).toISOString() },
  ];
}

function cells({ ref, status, approved, createdAt, changes, hasChanges }: Row): string[] {
  const age = formatDuration(1000 * Math.max(1, Math.round((Date.now() - Date.parse(createdAt)) / 1000)));
  return [
    ref ?? '',
    approved && status === 'ready' ? 'ready, approved' : status,
    age,
    changes ? tally({ changes, hasChanges }) : '',
  ];
}
