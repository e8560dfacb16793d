import { allFinished } from '../../base/async.ts';
import { BatonError, EXIT, failed, messageOf, toBatonError } from '../../base/errors.ts';
import { readPieces } from '../../base/files.ts';
import { formatDuration } from '../../base/units.ts';
import { log } from '../../cli/terminal/terminal.ts';
import { applyArguments, withoutVariableFlags } from '../../engine/arguments.ts';
import type { Ending } from '../../engine/engine.ts';
import { withoutColours } from '../../engine/plan-file.ts';
import { appliedValues, outputsFile, stateJsonFile } from '../../integrations/kubernetes/export/state-reader.ts';
import { AlreadyApplied, checkClaimable, recovery, releaseClaim, takeClaim } from '../../repository/claim.ts';
import type { Outcome } from '../../repository/entries.ts';
import type { StoredPlan } from '../../repository/stored-plan.ts';
import { describeExit } from '../../runtime/spawn.ts';
import { stop } from '../../runtime/stop.ts';
import type { Context } from '../stack.ts';
import { ErroredState, mayHaveLostState, type Whereabouts } from './errored-state.ts';
import { type Prepared, prepareApply } from './prepare.ts';
import { Recorder } from './recorder.ts';

export interface Applied {
  /** An earlier run had applied the plan, and this one did nothing. */
  alreadyApplied: boolean;
  /** False when the store did not take all of the result. */
  recorded: boolean;
}

/** Prepare, claim, apply, record, hooks. */
export async function apply(plan: StoredPlan, context: Context): Promise<Applied> {
  const { settings, hooks, store } = context;
  hooks.tell({
    STACK: plan.manifest.stack,
    STORE: store.url,
    REF: plan.ref,
    HAS_CHANGES: String(plan.manifest.hasChanges),
  });
  try {
    await checkClaimable(plan, settings.retry);
    const prepared = await prepareApply(plan, context).catch((error) => unlessOvertaken(plan, error));
    const erroredState = await ErroredState.watch(prepared.engine);
    if (settings.allowUnsafeClaim) {
      // Such a store would let our claim overwrite another, so the last look comes as late as it can.
      await plan.reload();
      await checkClaimable(plan, settings.retry);
    }
    stop.check();
    // A claim that is abandoned half-way could never be settled, so from here a signal cancels no store call.
    stop.finish();
    const attempt = await takeClaim(plan, settings.retry);
    return await applyClaimed(plan, attempt, prepared, erroredState, context);
  } catch (error) {
    if (!(error instanceof AlreadyApplied)) throw Object.assign(toBatonError(error), { ref: plan.ref });
    log.info(`${plan.ref} is already applied, so there is nothing to do`, { ref: plan.ref });
    return { alreadyApplied: true, recorded: true };
  }
}

/** A runner that has lost the race can trip over the winner's work. Having lost is then the true reason. */
async function unlessOvertaken(plan: StoredPlan, error: unknown): Promise<never> {
  const { exitCode } = toBatonError(error);
  if (error instanceof AlreadyApplied || exitCode === EXIT.unavailable || stop.signal) throw error;
  await plan.reload().catch(() => undefined);
  if (['applying', 'applied', 'pruned'].includes(plan.status)) await checkClaimable(plan, false);
  throw error;
}

async function applyClaimed(
  plan: StoredPlan,
  attempt: number,
  prepared: Prepared,
  erroredState: ErroredState,
  { hooks, engineArgs }: Context,
): Promise<Applied> {
  const { engine, planFile, variables, settings } = prepared;
  const args = applyArguments(settings, variables, planFile, withoutVariableFlags(engineArgs), log.colour);
  const startedAt = new Date();
  let ending: Ending;
  try {
    if (stop.signal) throw stop.error('The apply did not start, and the plan can still be applied.');
    log.info(`Applying ${plan.ref}`, { ref: plan.ref });
    log.abandonStalledReader();
    ending = await engine.run(args, { merged: true });
  } catch (error) {
    await releaseClaim(plan, attempt);
    throw error;
  }
  const durationMs = Date.now() - startedAt.getTime();

  const recorder = new Recorder(plan, attempt, settings);
  const lostState = await erroredState.find(ending);
  const rescued = lostState === 'file' && (await rescue(erroredState.file, recorder));
  const outcome = lostState ? 'state-lost' : outcomeOf(ending);
  const stateUnsure = outcome !== 'applied' && mayHaveLostState(ending);
  // The log and the outputs hold values. Where the state is lost, though, the log may be its only copy.
  const keepsValues = !plan.manifest.valuesWithheld || settings.encryptTo.length > 0;
  const keepsLog = keepsValues || lostState === 'log';
  const [, , outputs] = await allFinished([
    recorder.result({
      outcome,
      startedAt: startedAt.toISOString(),
      durationMs,
      exitCode: ending.code ?? undefined,
      stateUnsure,
    }),
    keepsLog && recorder.attach('apply-log', () => withoutColours(readPieces(ending.output))),
    outcome === 'applied' ? recordValues(prepared, recorder, keepsValues) : undefined,
  ]);

  if (lostState) throw stateLost(plan, rescued ? 'store' : lostState, erroredState.file, (await engine.version()).name);
  const next = stateUnsure
    ? 'It may not have saved its state. Check what was changed, then plan again.'
    : 'Plan again, or use --retry if it changed nothing.';
  if (outcome === 'interrupted') throw stop.error(`The apply of ${plan.ref} was interrupted. ${next}`);
  if (outcome === 'failed')
    throw failed('engine-failed', `The engine's apply ${describeExit(ending)}; its output above says why. ${next}`);

  log.info(`Applied ${plan.ref} in ${formatDuration(durationMs)}`, { ref: plan.ref, durationMs });
  if (recorder.lost.includes('result'))
    log.warn('The apply succeeded, but the store will go on listing the plan as applying.');
  hooks.tell({ OUTPUTS_FILE: outputs });
  await hooks.run('post-apply').catch((error) => {
    throw Object.assign(error, { message: `${messageOf(error)} The plan itself was applied.` });
  });
  return { alreadyApplied: false, recorded: recorder.lost.length === 0 };
}

function outcomeOf(ending: Ending): Outcome {
  if (ending.code === 0) return 'applied';
  return ending.interrupts > 0 ? 'interrupted' : 'failed';
}

function rescue(file: string, recorder: Recorder): Promise<boolean> {
  log.warn(`The backend refused the state. Its only copy is ${file}, which is being stored now.`);
  return recorder.attach('errored-state', () => readPieces(file));
}

/** Reads the outputs, and what `k8s export` needs, from the new state. Returns the file of outputs. */
async function recordValues(prepared: Prepared, recorder: Recorder, keepsValues: boolean): Promise<string | undefined> {
  const unread =
    (what: string) =>
    (error: unknown): undefined => {
      log.error(`The apply succeeded, but its ${what} could not be read from the state. ${messageOf(error)}`);
      recorder.lost.push(what);
      return undefined;
    };
  const [outputs, state] = await allFinished([
    outputsFile(prepared).catch(unread('outputs')),
    keepsValues && prepared.summary.hasKubernetes ? stateJsonFile(prepared).catch(unread('applied-values')) : undefined,
  ]);
  await allFinished([
    keepsValues && outputs && recorder.attach('outputs', () => readPieces(outputs)),
    state && recorder.attach('applied-values', () => appliedValues(state)),
  ]);
  return outputs;
}

function stateLost({ ref }: StoredPlan, where: Whereabouts | 'store', file: string, engine: string): BatonError {
  const advice = {
    store: `The state is in the store. ${recovery(ref, engine)}`,
    file:
      `The store did not take it either, so its ONLY copy is ${file}. Copy that file away before this machine goes, ` +
      `then run "${engine} state push" with it in the stack's folder.`,
    log:
      'The engine could not write errored.tfstate either, and printed the state. Copy it from the output above or ' +
      `from "tfbaton get ${ref} apply-log", then run "${engine} state push" with it.`,
  }[where];
  return new BatonError(
    EXIT.stateLost,
    'state-lost',
    `${ref} was applied, but the backend refused the state. ${advice}`,
  );
}
