import { join } from 'node:path';
import { within } from '../../base/async.ts';
import { toBatonError } from '../../base/errors.ts';
import { statIfPresent } from '../../base/files.ts';
import { log } from '../../cli/terminal/terminal.ts';
import { publishPlan } from '../../integrations/github.ts';
import { recovery } from '../../repository/claim.ts';
import { type Entry, statusOf } from '../../repository/entries.ts';
import { refOf } from '../../repository/refs.ts';
import type { StoredPlan } from '../../repository/stored-plan.ts';
import { enforceGuards } from '../../review/guards.ts';
import { tally } from '../../review/sections.ts';
import type { Summary } from '../../review/summary.ts';
import { stop } from '../../runtime/stop.ts';
import type { Context } from '../stack.ts';

const REJECTION_MS = 10_000;

/** Runs the guards and the post-plan hooks on a stored plan, and records it as ready or rejected. */
export async function judge(plan: StoredPlan, summary: Summary, { settings, hooks }: Context): Promise<void> {
  hooks.tell({ REF: plan.ref, HAS_CHANGES: String(plan.manifest.hasChanges) });
  try {
    // A plan's age matters when it is applied.
    enforceGuards({ ...settings, maxAge: undefined }, summary, plan.manifest);
    await hooks.run('post-plan');
    stop.check();
  } catch (cause) {
    stop.finish();
    const error = toBatonError(cause);
    // Without a verdict the plan stays pending, which is not applicable either.
    await within(REJECTION_MS, plan.record('rejected', { reason: error.code })).catch(() => undefined);
    publishPlan(plan, summary);
    error.ref = plan.ref;
    error.message += `\n${plan.ref} is stored as rejected: it can be read, but not applied.`;
    throw error;
  }
  await plan.record('ready');
  log.info(`Stored ${plan.ref}: ${tally(plan.manifest)}`, { ref: plan.ref });
  publishPlan(plan, summary);
}

/** Warns when an apply since the last successful one may have left the backend's state stale. */
export function warnOfLostState(history: readonly Entry[], dir: string): void {
  const errored = join(dir, 'errored.tfstate');
  for (const entry of history) {
    const [ref, status] = [refOf(entry), statusOf(entry)];
    if (status === 'state-lost') {
      log.warn(
        `The backend refused the state when ${ref} was applied. Unless that errored state has been pushed since, ` +
          `this plan starts from a stale one. ${recovery(ref)}`,
      );
    } else if (status === 'applying') {
      // With the store down as well, a lost state leaves no more trace than this.
      const trace = statIfPresent(errored) ? `${errored} may be its state` : 'it may have left an errored.tfstate';
      log.warn(
        `The apply of ${ref} has no result. If its runner is gone, this plan may start from a stale state: ${trace}.`,
      );
    }
  }
}
