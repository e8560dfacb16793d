import { sharedWithApply } from '../engine/arguments.ts';
import { requireConfiguration } from '../engine/stack-files.ts';
import { APPLIED_VALUES } from '../integrations/kubernetes/export/state-reader.ts';
import { apply } from '../operations/apply/apply.ts';
import { inputSources } from '../operations/inputs.ts';
import { plan } from '../operations/plan/plan.ts';
import type { ReviewedResult } from '../operations/result-types.ts';
import { resultOf } from '../operations/results.ts';
import type { Steps } from '../operations/reviewed/apply-reviewed.ts';
import { applyReviewed } from '../operations/reviewed/apply-reviewed.ts';
import { findCandidates } from '../operations/reviewed/candidates.ts';
import { CheckoutDigests } from '../operations/reviewed/checkout.ts';
import { admitReviewed, chooseReviewed, noReviewedPlan } from '../operations/reviewed/choose.ts';
import { commitOf } from '../operations/site.ts';
import type { Stack } from '../operations/stack.ts';
import { openStack } from '../operations/stack.ts';
import type { Repository } from '../repository/repository.ts';
import type { StoredPlan } from '../repository/stored-plan.ts';
import { childEnvironment } from '../runtime/environment.ts';
import type { Run } from '../runtime/run.ts';
import type { Settings } from '../settings/settings.ts';
import { resolveSettings } from '../settings/settings.ts';
import { FileHasher } from '../workspace/inputs/digest.ts';
import { findInputs } from '../workspace/inputs/find.ts';
import type { Call } from './call.ts';
import { callOnStack } from './call.ts';
import { openRepository, selectorFor, stackNameOf } from './open.ts';

/** Applies what was reviewed for the checkout in `folder`. */
export async function applyReviewedIn(outer: Call, folder: string | undefined): Promise<ReviewedResult> {
  const call =
    folder === undefined ? outer : await callOnStack(outer.run, folder, resolveSettings(outer.settings.given));
  return applyReviewedStack(call);
}

async function applyReviewedStack(call: Call): Promise<ReviewedResult> {
  const { dir, settings } = call;
  const name = stackNameOf(call);
  requireConfiguration(dir);
  const run = call.run.child(name);
  const repository = (await openRepository(call)).withRun(run);
  const checkout = new CheckoutDigests(
    run,
    findInputs(inputSources(run, dir, childEnvironment(run), settings)),
    new FileHasher(),
  );
  const { last, isCurrent, unfinished, plans } = await findCandidates(
    repository,
    name,
    selectorFor(call, { stack: name }),
    checkout,
  );
  const reviewed = isCurrent && !unfinished ? undefined : await chooseReviewed(plans, settings);
  if (reviewed)
    return applyReviewed(await admitReviewed(reviewed, settings), await stepsFor(call, name, repository, checkout));
  if (!last || !isCurrent) throw noReviewedPlan([name]);
  if (unfinished) warnOfUnfinished(unfinished);
  run.log.info({ ref: last.ref }, `These inputs were applied with ${last.ref}, so there is nothing to do`);
  run.emit({ type: 'applied', ref: last.ref, alreadyApplied: true });
  return { ...resultOf(last), status: 'applied', alreadyApplied: true, recorded: true };
}

export function warnOfUnfinished({ ref, status, repository }: StoredPlan): void {
  repository.run.log.warn(
    `${ref} is ${status}, and may have changed things since these inputs were applied. Plan again to see.`,
  );
}

export async function stepsFor(
  { run, dir, settings }: Call,
  name: string,
  repository: Repository,
  checkout: CheckoutDigests,
): Promise<Steps> {
  const step = <T>(hooks: Settings, work: (own: Run, stack: Stack) => Promise<T>): Promise<T> => {
    const own = run.child(name);
    const stack = openStack(own, name, dir, hooks);
    return stack.hooks.around(() => work(own, stack)).finally(() => own.close());
  };
  // As in any apply, the hooks are those that the plan carries.
  const trusted = settings.config ? settings : resolveSettings(settings.given);
  return {
    checkout,
    commit: await commitOf(run, dir),
    apply: (stored, coveredBy) =>
      step(trusted, (own, stack) =>
        apply(own, stored.withRun(own), stack, {
          ...settings,
          // The stale plan has answered for its commit. The new one is made from the merged commit.
          ...(coveredBy.length > 0 && {
            expectCommit: undefined,
            given: settings.given.map((layer) => ({ ...layer, expectCommit: undefined })),
          }),
          engineArgs: sharedWithApply(settings.engineArgs),
          stateReaders: [APPLIED_VALUES],
          coveredBy,
        }),
      ),
    plan: (changes) =>
      step(
        settings,
        async (own, stack) =>
          (await plan(own, repository.withRun(own), stack, { ...settings, ...changes })) as StoredPlan,
      ),
  };
}
