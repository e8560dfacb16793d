import { notFound, refused } from '../base/errors.ts';
import { log } from '../cli/terminal/terminal.ts';
import type { Status } from '../repository/entries.ts';
import type { Note } from '../repository/schema.ts';
import type { StoredPlan } from '../repository/stored-plan.ts';

const UNDECIDED: Status[] = ['ready', 'failed', 'interrupted'];
const OPEN_TO: Record<'approved' | 'discarded', Status[]> = {
  approved: UNDECIDED,
  discarded: [...UNDECIDED, 'pending', 'rejected', 'discarded'],
};

/** Records an approval or a discard against the exact ref. The first record of each kind stands. */
export async function decide(
  plan: StoredPlan,
  decision: 'approved' | 'discarded',
  by?: string,
  reason?: string,
): Promise<Note> {
  // A post-plan hook may approve, so a pending plan is open to that too.
  if (plan.status !== 'pending' && !OPEN_TO[decision].includes(plan.status)) {
    throw refused(`plan-${plan.status}`, `${plan.ref} is ${plan.status}, so it cannot be ${decision}.`);
  }
  if (!(await plan.record(decision, { reason, ...(by && { user: by }) })))
    log.info(`${plan.ref} was already ${decision}`);
  await plan.reload();
  if (plan.status === 'pruned') throw notFound('plan-not-found', `${plan.ref} has just been pruned from the store.`);
  if (decision === 'discarded' && plan.status !== 'discarded') {
    throw refused(
      'plan-claimed',
      `A runner claimed ${plan.ref} at the same moment and may be applying it. See "tfbaton list".`,
    );
  }
  return (await plan.note(decision)) as Note;
}
