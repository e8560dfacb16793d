import { isDamage } from '../base/errors.ts';
import type { Store } from '../store/store.ts';
import { Keyring } from './encryption.ts';
import { type Entry, holdsPlan, reloadEntry } from './entries.ts';
import { verifyPart } from './parts.ts';
import { DESCRIPTOR, locatePackage, PROVIDERS } from './provider-packages.ts';
import { readRecord } from './records.ts';
import { refOf } from './refs.ts';
import { noteSchema } from './schema.ts';
import { StoredPlan } from './stored-plan.ts';

export interface Finding {
  /** A plan's ref, or a provider package's prefix. */
  ref: string;
  ok: boolean;
  problem?: string;
}

/** Checks the manifest, the records and every chunk's hash. Gives undefined for a plan that was pruned meanwhile. */
export async function verifyPlan(store: Store, entry: Entry): Promise<Finding | undefined> {
  const finding = await examine(refOf(entry), async () => {
    const plan = await StoredPlan.open(store, entry, new Keyring());
    await plan.verify();
    for (const name of entry.records) {
      if (name.startsWith('part-')) await verifyPart(store, await plan.locateAttachment(name));
      else if (name === 'started') await readRecord(store, entry, name, noteSchema);
      else if (/^(ready|rejected|approved|discarded|claim-|result-)/.test(name)) await plan.note(name);
    }
  });
  return finding.ok || holdsPlan(await reloadEntry(store, entry)) ? finding : undefined;
}

export async function* verifyProviders(store: Store): AsyncGenerator<Finding> {
  for await (const { key } of store.list(PROVIDERS)) {
    if (!key.endsWith(`/${DESCRIPTOR}`)) continue;
    const prefix = key.slice(0, -DESCRIPTOR.length);
    yield await examine(prefix, async () => verifyPart(store, await locatePackage(store, prefix)));
  }
}

async function examine(ref: string, check: () => Promise<void>): Promise<Finding> {
  try {
    await check();
    return { ref, ok: true };
  } catch (error) {
    if (!isDamage(error)) throw error;
    return { ref, ok: false, problem: error.message };
  }
}
