import { allFinished, awaitedLater, nextTurn } from '../../base/async.ts';
import { readPieces } from '../../base/files.ts';
import { checkExtraArguments } from '../../engine/arguments.ts';
import { withoutColours } from '../../engine/plan-file.ts';
import type { Description } from '../../repository/draft.ts';
import { Draft } from '../../repository/draft.ts';
import { shareProviders } from '../../repository/provider-packages.ts';
import type { Repository } from '../../repository/repository.ts';
import type { StoredPlan } from '../../repository/stored-plan.ts';
import { encodeSummary } from '../../repository/stored-plan.ts';
import type { Guards } from '../../review/guards.ts';
import type { Summary } from '../../review/summary.ts';
import { countChanges, hasChanges, noChanges } from '../../review/summary.ts';
import type { Run } from '../../runtime/run.ts';
import type { Values } from '../../settings/options.ts';
import { findWorkTree, headCommit } from '../../workspace/git.ts';
import type { InitOptions } from '../init.ts';
import { checkStack, init } from '../init.ts';
import type { Stack } from '../stack.ts';
import type { EnginePlanOptions } from './engine-plan.ts';
import { factsOfJson, runPlan } from './engine-plan.ts';
import type { HandOverOptions } from './hand-over.ts';
import { measureWorkspace, prepareHandOver, storeWorkspace } from './hand-over.ts';
import type { SecrecyOptions } from './secrecy.ts';
import { secrecyOf } from './secrecy.ts';
import { recordVerdict, warnOfLostState } from './verdict.ts';

export interface PlanOptions
  extends InitOptions,
    EnginePlanOptions,
    HandOverOptions,
    SecrecyOptions,
    Guards,
    Pick<Values, 'providers'> {
  /** Lets this run open the plan afterwards even if it is encrypted, by a key that the manifest does not list. */
  readBack?: boolean;
}

/** Init, plan, show, store, hooks. Gives undefined when `skipEmpty` finds nothing to store. */
export async function plan(
  run: Run,
  repository: Repository,
  stack: Stack,
  options: PlanOptions,
): Promise<StoredPlan | undefined> {
  const { hooks } = stack;
  hooks.setFacts({ STORE: repository.store.url });
  checkExtraArguments(options.engineArgs);
  checkStack(run, stack, options);
  const ownKey = options.readBack && options.encryptTo.length > 0 ? [await repository.keyring.addThrowaway()] : [];
  const draft = await Draft.begin(repository, stack.name, [...options.encryptTo, ...ownKey]);
  warnOfLostState(run, draft.history, stack.dir);
  try {
    const made = await planAndUpload(repository, stack, draft, options);
    if (!made) {
      await draft.skip();
      hooks.setFacts({ HAS_CHANGES: 'false' });
      run.log.info('There are no changes, so no plan is stored');
      run.emit({ type: 'plan-skipped', changes: noChanges() });
      return undefined;
    }
    const stored = await draft.commit(made.description);
    await recordVerdict(stored, made.summary, hooks, options);
    return stored;
  } catch (error) {
    await draft.abort(error);
    throw error;
  }
}

async function planAndUpload(
  repository: Repository,
  stack: Stack,
  draft: Draft,
  options: PlanOptions,
): Promise<{ description: Description; summary: Summary } | undefined> {
  const { run } = repository;
  const { dir, hooks } = stack;
  const engine = await init(run, stack, options, () => measureWorkspace(repository, stack, options));
  await hooks.runPhase('pre-plan');

  const { origin, layout, workspace } = prepareHandOver(repository, stack, engine, options);
  const tree = findWorkTree(dir);
  const commit = tree && (await headCommit(run, tree));
  const made = await runPlan(engine, options);
  if (options.skipEmpty && !made.hasChanges) return undefined;

  const version = await engine.version();
  const secrecy = secrecyOf(made.file, options);
  const withheld = secrecy.valuesWithheld;
  if (withheld) run.log.info('The engine encrypted the plan, so its JSON and text are not stored');

  // The engine's `show` takes seconds, and everything else is uploaded meanwhile.
  const json = awaitedLater(made.json());
  const [summary, providers] = await allFinished([
    json.then(factsOfJson).then(async ({ summary }) => {
      await draft.add('summary', encodeSummary(summary));
      return summary;
    }),
    options.providers === 'store' ? shareProviders(repository, dir, layout.dataDir, version.platform) : undefined,
    withheld || json.then((file) => draft.add('json', readPieces(file))),
    withheld || draft.add('text', run.colour ? withoutColours(readPieces(made.text)) : readPieces(made.text)),
    draft.add('plan', readPieces(made.file)),
    nextTurn().then(() => storeWorkspace(run, draft, layout, options)),
  ]);
  hooks.setFacts({ PLAN_FILE: made.file, PLAN_JSON: await json });

  return {
    summary,
    description: {
      engine: { ...version, path: options.engine?.includes('/') ? options.engine : undefined },
      workspace,
      commit,
      origin,
      hasChanges: made.hasChanges || hasChanges(summary),
      changes: countChanges(summary),
      ...secrecy,
      providers,
    },
  };
}
