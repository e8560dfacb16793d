import { allFinished, sleep } from '../../base/async.ts';
import { BatonError } from '../../base/errors.ts';
import { printable } from '../../base/text.ts';
import { formatDuration } from '../../base/units.ts';
import { checkExtraArguments } from '../../engine/arguments.ts';
import { stateSelector } from '../../engine/backend.ts';
import { checkClaimable, honoursCreateIfAbsent } from '../../repository/claim.ts';
import { sealerFor } from '../../repository/encryption.ts';
import type { Repository } from '../../repository/repository.ts';
import { requireState } from '../../repository/states.ts';
import type { StoredPlan } from '../../repository/stored-plan.ts';
import { enforceGuards } from '../../review/guards.ts';
import type { Summary } from '../../review/summary.ts';
import { resolveSettings } from '../../settings/settings.ts';
import type { Stack } from '../stack.ts';
import type { Carried } from './carried.ts';
import { readCarried, withCarried } from './carried.ts';
import type { AdmissionOptions, ApplyOptions } from './options.ts';

const LONGEST_POLL_MS = 5000;

/** A plan that has passed all that can be checked without its files. */
export interface Admitted extends Carried {
  summary: Summary;
  /** The caller's options, with what the carried config file adds. */
  options: ApplyOptions;
  /** Enforces the guards and the approval again, since a plan ages while it is prepared. */
  enforcePolicies(): Promise<void>;
}

export async function admit(plan: StoredPlan, stack: Stack, given: ApplyOptions): Promise<Admitted> {
  const { repository } = plan;
  checkExtraArguments(given.engineArgs);
  // The current folder's config file may be about another stack, so its backend settings do not count here.
  const { backendConfig } = resolveSettings(given.given);
  const selector = stateSelector(given.workspace ?? stack.hooks.env.TF_WORKSPACE, backendConfig, {
    cwd: repository.run.cwd,
    dir: stack.dir,
  });
  await requireState(plan, selector);
  const [summary, carried, isSafe] = await allFinished([
    plan.readSummary(),
    readCarried(plan, stack, given),
    honoursCreateIfAbsent(repository),
    sealerFor(given.encryptTo),
  ]);
  const options = withCarried(given, carried);
  if (!isSafe) reportUnsafeStore(repository, options);
  // The carried guards add to the given ones. Only a flag or a variable can lift one of them.
  const enforcePolicies = async (): Promise<void> => {
    for (const policy of [given, carried.settings]) await enforcePolicy(plan, summary, policy);
  };
  await enforcePolicies();
  return { ...carried, summary, options, enforcePolicies };
}

/** Enforces the guards, and the approval where one is required, waiting for it if asked to. */
async function enforcePolicy(plan: StoredPlan, summary: Summary, options: AdmissionOptions): Promise<void> {
  enforceGuards(options, summary, { createdAt: new Date(plan.plannedAt).toISOString(), commit: plan.manifest.commit });
  if (options.requireApproval || options.wait !== undefined) await awaitApproval(plan, options);
}

async function awaitApproval(plan: StoredPlan, { wait = 0, retry }: AdmissionOptions): Promise<void> {
  const { ref, repository } = plan;
  const { log } = repository.run;
  const deadline = Date.now() + wait;
  const howTo = `Approve it with: tfbaton approve ${ref}`;
  for (let polls = 0; ; polls++) {
    const approval = await plan.readRecord({ kind: 'approved' });
    if (approval) return log.debug(printable(`Approved by ${approval.user} at ${approval.at}`));
    if (Date.now() >= deadline) {
      const waited = wait > 0 ? ` after ${formatDuration(wait)} of waiting` : '';
      throw new BatonError('approval-required', `${ref} has no approval${waited}. ${howTo}`);
    }
    if (polls === 0) log.info({ ref }, `Waiting up to ${formatDuration(wait)} for an approval. ${howTo}`);
    await sleep(Math.min(250 * (polls + 1), LONGEST_POLL_MS, deadline - Date.now()), repository.signal);
    await plan.reload();
    await checkClaimable(plan, retry);
  }
}

function reportUnsafeStore(repository: Repository, { allowUnsafeClaim }: ApplyOptions): void {
  const problem = `The store ${repository.store.url} cannot do create-if-absent (If-None-Match), so two runners could both apply this plan.`;
  if (!allowUnsafeClaim)
    throw new BatonError(
      'unsafe-store',
      `${problem} Use a store that can, or accept the risk with --allow-unsafe-claim.`,
    );
  repository.run.log.warn(problem);
}
