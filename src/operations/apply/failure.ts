import { BatonError } from '../../base/errors.ts';
import { recoveryAdvice } from '../../repository/claim.ts';
import type { Run } from '../../runtime/run.ts';
import { stopError } from '../../runtime/run.ts';
import { describeExit } from '../../runtime/run-process.ts';
import type { LostStateLocation } from './errored-state.ts';
import type { Claimed, Execution, Recorded } from './record.ts';

/** The error for an apply that ran and did not succeed. */
export async function failureOf(
  run: Run,
  claimed: Claimed,
  { ending }: Execution,
  recorded: Recorded,
): Promise<BatonError> {
  const { outcome, stateUnsure, lostStateAt } = recorded;
  if (lostStateAt) return stateLostError(claimed, lostStateAt);
  const next = stateUnsure
    ? 'It may not have saved its state. Check what was changed, then plan again.'
    : 'Plan again, or use --retry if it changed nothing.';
  if (outcome === 'interrupted') return stopError(run, `The apply of ${claimed.plan.ref} was interrupted. ${next}`);
  return new BatonError(
    'engine-failed',
    `The engine's apply ${describeExit(ending)}; its output above says why. ${next}`,
  );
}

async function stateLostError(
  { plan: { ref }, engine, erroredState }: Claimed,
  location: LostStateLocation | 'store',
): Promise<BatonError> {
  const { name } = await engine.version();
  const advice = {
    store: `The state is in the store. ${recoveryAdvice(ref, name)}`,
    file:
      `The store did not take it either, so its ONLY copy is ${erroredState.file}. Copy that file away before this ` +
      `machine goes, then run "${name} state push" with it in the stack's folder.`,
    log:
      'The engine could not write errored.tfstate either, and printed the state. Copy it from the output above or ' +
      `from "tfbaton get ${ref} apply-log", then run "${name} state push" with it.`,
  }[location];
  return new BatonError('state-lost', `${ref} was applied, but the backend refused the state. ${advice}`);
}
