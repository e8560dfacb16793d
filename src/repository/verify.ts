import { isDamage } from '../base/errors.ts';
import { type Entry, recordsOf, reloadEntry } from './entries.ts';
import { verifyPart } from './parts.ts';
import { DESCRIPTOR, locatePackage, PROVIDERS } from './provider-packages.ts';
import { readRecord } from './records.ts';
import { refOf } from './refs.ts';
import type { Repository } from './repository.ts';
import { holdsPlan } from './status.ts';
import { StoredPlan } from './stored-plan.ts';

export interface Finding {
  /** A plan's ref, or a provider package's prefix. */
  ref: string;
  ok: boolean;
  problem?: string;
}

/** Checks the manifest, the records and every chunk's hash. Gives undefined for a plan that was pruned meanwhile. */
export async function verifyPlan(repository: Repository, entry: Entry): Promise<Finding | undefined> {
  const finding = await examine(refOf(entry), async () => {
    const plan = await StoredPlan.open(repository, entry);
    await plan.verify();
    for (const id of recordsOf(entry)) {
      if (id.kind === 'part') await verifyPart(repository, await plan.locateAttachment(id));
      else if (id.kind === 'started') await readRecord(repository, entry, id);
      // These name no ref, and prune writes its marks empty.
      else if (!['manifest', 'aborted', 'empty', 'pruned'].includes(id.kind)) await plan.readRecord(id);
    }
  });
  return finding.ok || holdsPlan(await reloadEntry(repository, entry)) ? finding : undefined;
}

export async function* verifyProviders(repository: Repository): AsyncGenerator<Finding> {
  for await (const { key } of repository.store.list(PROVIDERS, repository.signal)) {
    if (!key.endsWith(`/${DESCRIPTOR}`)) continue;
    const prefix = key.slice(0, -DESCRIPTOR.length);
    yield await examine(prefix, async () => verifyPart(repository, await locatePackage(repository, prefix)));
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
