import { sleep } from '../../base/async.ts';
import { refused } from '../../base/errors.ts';
import { printable } from '../../base/text.ts';
import { formatDuration } from '../../base/units.ts';
import { log } from '../../cli/terminal/terminal.ts';
import { checkClaimable } from '../../repository/claim.ts';
import type { StoredPlan } from '../../repository/stored-plan.ts';
import { enforceGuards } from '../../review/guards.ts';
import type { Summary } from '../../review/summary.ts';
import { stop } from '../../runtime/stop.ts';
import type { Settings } from '../../settings/settings.ts';

const LONGEST_POLL_MS = 5000;

/** Enforces the guards, and the approval where one is required, waiting for it if asked to. */
export async function clear(plan: StoredPlan, summary: Summary, settings: Settings): Promise<void> {
  enforceGuards(settings, summary, plan.manifest);
  if (!settings.requireApproval && settings.wait === undefined) return;

  const wait = settings.wait ?? 0;
  const deadline = Date.now() + wait;
  const howTo = `Approve it with: tfbaton approve ${plan.ref}`;
  for (let polls = 0; ; polls++) {
    const approval = await plan.note('approved');
    if (approval) return log.debug(printable(`Approved by ${approval.user} at ${approval.at}`));
    if (Date.now() >= deadline) {
      const waited = wait > 0 ? ` after ${formatDuration(wait)} of waiting` : '';
      throw refused('approval-required', `${plan.ref} has no approval${waited}. ${howTo}`);
    }
    if (polls === 0) log.info(`Waiting up to ${formatDuration(wait)} for an approval. ${howTo}`, { ref: plan.ref });
    await stop.cancellable(() => sleep(Math.min(250 * (polls + 1), LONGEST_POLL_MS, deadline - Date.now())));
    await plan.reload();
    await checkClaimable(plan, settings.retry);
  }
}
