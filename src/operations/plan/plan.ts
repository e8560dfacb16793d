import { allFinished, awaitedLater } from '../../base/async.ts';
import { readPieces } from '../../base/files.ts';
import { log } from '../../cli/terminal/terminal.ts';
import { checkExtraArguments } from '../../engine/arguments.ts';
import { withoutColours } from '../../engine/plan-file.ts';
import { Attempt, type Description } from '../../repository/draft.ts';
import { shareProviders } from '../../repository/provider-packages.ts';
import type { StoredPlan } from '../../repository/stored-plan.ts';
import { countChanges, encodeSummary, hasChanges, type Summary } from '../../review/summary.ts';
import { findWorkTree } from '../../workspace/git.ts';
import { checkStack, init } from '../init.ts';
import type { Context } from '../stack.ts';
import { factsOfJson, planVariables, runPlan } from './engine-plan.ts';
import { measureWorkspace, prepareHandOver, storeWorkspace } from './hand-over.ts';
import { secrecyOf } from './secrecy.ts';
import { judge, warnOfLostState } from './verdict.ts';

/**
 * Init, plan, show, store, hooks. Gives undefined when `--skip-empty` finds nothing to store.
 * With `readBack`, this process can open an encrypted plan afterwards, by a key that the manifest does not list.
 */
export async function plan(
  context: Context,
  stack: string,
  { readBack = false } = {},
): Promise<StoredPlan | undefined> {
  const { settings, store, hooks, keyring } = context;
  hooks.tell({ STACK: stack, STORE: store.url });
  checkExtraArguments(context.engineArgs);
  checkStack(context);
  const ownKey = readBack && settings.encryptTo.length > 0 ? [await keyring.addThrowaway()] : [];
  const attempt = await Attempt.begin(store, stack, [...settings.encryptTo, ...ownKey]);
  warnOfLostState(attempt.history, context.dir);
  try {
    const made = await planAndUpload(context, attempt);
    if (!made) {
      await attempt.skip();
      hooks.tell({ HAS_CHANGES: 'false' });
      log.info('There are no changes, so no plan is stored');
      return undefined;
    }
    const stored = await attempt.commit(made.description, keyring);
    await judge(stored, made.summary, context);
    return stored;
  } catch (error) {
    await attempt.abort(error);
    throw error;
  }
}

async function planAndUpload(
  context: Context,
  attempt: Attempt,
): Promise<{ description: Description; summary: Summary } | undefined> {
  const { settings, store, dir, hooks } = context;
  const engine = await init(context, () => measureWorkspace(context));
  await hooks.run('pre-plan');

  const { origin, layout, workspace } = prepareHandOver(context, planVariables(context));
  const commit = findWorkTree(dir)?.commit;
  const made = await runPlan(engine, context);
  if (settings.skipEmpty && !made.hasChanges) return undefined;

  const version = await engine.version();
  const secrecy = secrecyOf(made.file, settings);
  const withheld = secrecy.valuesWithheld;
  if (withheld) log.info('The engine encrypted the plan, so its JSON and text are not stored');

  // The engine's `show` takes seconds, and everything else is uploaded in its shadow.
  const json = awaitedLater(made.json());
  const [summary, providers] = await allFinished([
    json.then(factsOfJson).then(async ({ summary }) => {
      await attempt.add('summary', encodeSummary(summary));
      return summary;
    }),
    settings.providers === 'store' ? shareProviders(store, dir, layout.dataDir, version.platform) : undefined,
    withheld || json.then((file) => attempt.add('json', readPieces(file))),
    withheld || attempt.add('text', log.colour ? withoutColours(readPieces(made.text)) : readPieces(made.text)),
    attempt.add('plan', readPieces(made.file)),
    // Its scan blocks, so it waits a turn for the others to start.
    Promise.resolve().then(() => storeWorkspace(attempt, layout, context)),
  ]);
  hooks.tell({ PLAN_FILE: made.file, PLAN_JSON: await json });

  return {
    summary,
    description: {
      engine: { ...version, path: settings.engine?.includes('/') ? settings.engine : undefined },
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
