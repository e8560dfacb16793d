import { allFinished, sleep } from '../../base/async.ts';
import { BatonError } from '../../base/errors.ts';
import { printable } from '../../base/text.ts';
import { formatDuration } from '../../base/units.ts';
import { checkExtraArguments } from '../../engine/arguments.ts';
import { checkClaimable, honoursCreateIfAbsent } from '../../repository/claim.ts';
import { sealerFor } from '../../repository/encryption.ts';
import type { Repository } from '../../repository/repository.ts';
import type { StoredPlan } from '../../repository/stored-plan.ts';
import { enforceGuards } from '../../review/guards.ts';
import type { Summary } from '../../review/summary.ts';
import type { Stack } from '../stack.ts';
import type { AdmissionOptions, ApplyOptions } from './options.ts';

const LONGEST_POLL_MS = 5000;

/** Checks all that can be checked without the plan's files, and returns the plan's summary. */
export async function admit(plan: StoredPlan, { hooks }: Stack, options: ApplyOptions): Promise<Summary> {
  checkExtraArguments(options.engineArgs);
  checkWorkspace(plan, options.workspace ?? hooks.env.TF_WORKSPACE);
  const [summary] = await allFinished([
    plan.readSummary(),
    checkStore(plan.repository, options),
    sealerFor(options.encryptTo),
  ]);
  await enforcePolicy(plan, summary, options);
  return summary;
}

/** Enforces the guards, and the approval where one is required, waiting for it if asked to. */
export async function enforcePolicy(plan: StoredPlan, summary: Summary, options: AdmissionOptions): Promise<void> {
  enforceGuards(options, summary, plan.manifest);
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

function checkWorkspace({ ref, manifest }: StoredPlan, asked: string | undefined): void {
  if (!asked || !manifest.workspace || asked === manifest.workspace) return;
  throw new BatonError(
    'workspace-mismatch',
    `${ref} was planned in the workspace "${manifest.workspace}", not "${asked}". Drop --workspace and TF_WORKSPACE, or plan again.`,
  );
}

async function checkStore(repository: Repository, { allowUnsafeClaim }: ApplyOptions): Promise<void> {
  if (await honoursCreateIfAbsent(repository)) return;
  const problem = `The store ${repository.store.url} cannot do create-if-absent (If-None-Match), so two runners could both apply this plan.`;
  if (allowUnsafeClaim) return repository.run.log.warn(problem);
  throw new BatonError(
    'unsafe-store',
    `${problem} Use a store that can, or accept the risk with --allow-unsafe-claim.`,
  );
}
