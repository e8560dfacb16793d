import { BatonError, EXIT, messageOf, notFound, refused, unlessDamaged } from '../base/errors.ts';
import { printable } from '../base/text.ts';
import { formatDuration } from '../base/units.ts';
import { log } from '../cli/terminal/terminal.ts';
import { type Store, StoreError } from '../store/store.ts';
import { lastRealTry, lastTry } from './entries.ts';
import { recordKey } from './layout.ts';
import { createOwn, readRecord, stamped } from './records.ts';
import { type Note, resultSchema } from './schema.ts';
import type { StoredPlan } from './stored-plan.ts';

const PROBE_KEY = 'probes/create-if-absent';

/** Whether the store really refuses to create a key twice. Some S3 servers ignore or reject the condition. */
export async function honoursCreateIfAbsent(store: Store): Promise<boolean> {
  const body = Buffer.from('tfbaton creates this object twice, and expects the second time to fail.\n');
  try {
    return !(await store.create(PROBE_KEY, body)) || !(await store.create(PROBE_KEY, body));
  } catch (error) {
    if (error instanceof StoreError && error.kind === 'unsupported') return false;
    throw error;
  }
}

/** Thrown when there is nothing left to do. It ends the command with success. */
export class AlreadyApplied extends Error {}

/** Returns when the plan, as last listed, may be claimed. Otherwise throws the reason why not. */
export async function checkClaimable(plan: StoredPlan, retry: boolean): Promise<void> {
  const { ref, status } = plan;
  const attempt = lastRealTry(plan.entry);
  switch (status) {
    case 'ready':
      return;
    case 'applied':
      throw new AlreadyApplied();
    case 'applying':
      throw await heldBy(plan, attempt);
    case 'failed':
    case 'interrupted': {
      const result = await readRecord(plan.store, plan.entry, `result-${attempt}-${status}`, resultSchema);
      if (result.stateUnsure) {
        throw refused(
          'state-unsure',
          `The engine did not end in good order while applying ${ref} and may not have saved its state, so the plan ` +
            'cannot be retried. Check what was changed, then plan again.',
        );
      }
      if (plan.entry.records.has('pruned')) throw removed(ref);
      if (retry) return;
      throw refused(
        `plan-${status}`,
        `The last apply of ${ref} ended as "${status}" (${describe(result)}). Plan again, or try once more with --retry.`,
      );
    }
    case 'state-lost':
      throw refused(
        'state-lost',
        `${ref} was applied and its state was lost. It is never applied again. ${recovery(ref)}`,
      );
    case 'rejected':
    case 'discarded':
      throw refused(`plan-${status}`, `${ref} was ${status} (${describe(await plan.note(status))}). Plan again.`);
    case 'pending':
      throw refused(
        'plan-pending',
        `${ref} has not passed its post-plan checks: they are still running, or were killed.`,
      );
    default:
      throw removed(ref);
  }
}

/** Takes the claim and returns its number. Of any number of callers, one alone returns. */
export async function takeClaim(plan: StoredPlan, retry: boolean): Promise<number> {
  // The number comes from the listing that was last judged. A try that another runner has made since then holds it.
  let attempt = lastTry(plan.entry) + 1;
  while (!(await createClaim(plan, attempt))) {
    await plan.reload();
    plan.entry.records.add(`claim-${attempt}`);
    if (!plan.entry.records.has(`result-${attempt}-released`)) {
      await checkClaimable(plan, false);
      throw await heldBy(plan, attempt);
    }
    attempt++;
  }
  // Prune and discard write their record and then look for a claim. Looking for them now means that one side yields.
  try {
    await plan.reload();
    plan.entry.records.delete(`claim-${attempt}`);
    await checkClaimable(plan, retry);
  } catch (error) {
    if (plan.status === 'pruned') await plan.store.delete(recordKey(plan.entry, `claim-${attempt}`));
    else await releaseClaim(plan, attempt);
    throw error;
  }
  plan.entry.records.add(`claim-${attempt}`);
  return attempt;
}

/** Records that the engine was never started under this claim, so that the plan can be claimed again. */
export async function releaseClaim(plan: StoredPlan, attempt: number): Promise<void> {
  await plan
    .record(`result-${attempt}-released`, { outcome: 'released' })
    .catch((error) => warnOfStuckClaim(plan, error));
}

export function recovery(ref: string, engine = 'tofu'): string {
  return (
    `To recover, run "tfbaton get ${ref} errored-state -o errored.tfstate", then "${engine} state push errored.tfstate" ` +
    "in the stack's folder."
  );
}

async function createClaim(plan: StoredPlan, attempt: number): Promise<boolean> {
  const key = recordKey(plan.entry, `claim-${attempt}`);
  const body = stamped({ ref: plan.ref, pid: process.pid });
  try {
    return await createOwn(plan.store, key, body);
  } catch (error) {
    // The write may have landed all the same, and nobody else could ever settle that claim.
    const stored = await plan.store.get(key, body.length).catch((cause) => warnOfStuckClaim(plan, cause));
    if (stored) return stored.equals(body);
    throw error;
  }
}

function removed(ref: string): BatonError {
  return notFound('plan-not-found', `${ref} has been pruned from the store. Plan again.`);
}

function warnOfStuckClaim({ ref }: StoredPlan, cause: unknown): undefined {
  log.warn(
    `This runner did not start the engine, but its claim on ${ref} may stand. If "tfbaton list" shows the plan as ` +
      `applying, plan again. ${messageOf(cause)}`,
  );
}

async function heldBy(plan: StoredPlan, attempt: number): Promise<BatonError> {
  // On a volume without hard links, a fresh claim can be caught half-written.
  const claim = await unlessDamaged(plan.note(`claim-${attempt}`));
  return new BatonError(
    EXIT.claimed,
    'plan-claimed',
    `${plan.ref} was claimed (${describe(claim)}) and has no result yet. Wait for that runner. If it is gone, check ` +
      'the state and its lock, then plan again.',
  );
}

function describe(note: Note | undefined): string {
  if (!note) return 'by another runner, just now';
  const age = formatDuration(Date.now() - Date.parse(note.at));
  return printable(`by ${note.user} on ${note.host}, ${age} ago${note.reason ? `: ${note.reason}` : ''}`);
}
