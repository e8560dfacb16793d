import { join } from 'node:path';
import { allFinished, awaitedLater } from '../../base/async.ts';
import { refused } from '../../base/errors.ts';
import { readPieces, writePieces } from '../../base/files.ts';
import { log } from '../../cli/terminal/terminal.ts';
import { checkExtraArguments } from '../../engine/arguments.ts';
import type { Engine } from '../../engine/engine.ts';
import { checkClaimable, honoursCreateIfAbsent } from '../../repository/claim.ts';
import { sealerFor } from '../../repository/encryption.ts';
import type { StoredPlan } from '../../repository/stored-plan.ts';
import { type Summary, storedSummary } from '../../review/summary.ts';
import { scratchFile } from '../../runtime/scratch.ts';
import { type Config, loadConfig } from '../../settings/config.ts';
import { resolveSettings, type Settings } from '../../settings/settings.ts';
import type { Context } from '../stack.ts';
import { clear } from './admit.ts';
import { installProviders } from './install-providers.ts';
import { lookForEngine, matchingEngine, type Sighting } from './matching-engine.ts';
import { type Place, restore } from './restore.ts';
import { applyVariables } from './variables.ts';

/** All that the engine's apply needs. */
export interface Prepared {
  engine: Engine;
  planFile: string;
  variables: string[];
  summary: Summary;
  settings: Settings;
}

/** Everything that comes before the claim: fetch, verify, restore, check, and the pre-apply hooks. */
export async function prepareApply(plan: StoredPlan, context: Context): Promise<Prepared> {
  const sighting = lookForEngine(plan, context);
  // Even after a refusal, no process of ours may outlive the command.
  return prepare(plan, context, sighting).finally(() => sighting);
}

async function prepare(plan: StoredPlan, context: Context, sighting: Promise<Sighting | undefined>): Promise<Prepared> {
  const { settings: given, hooks, store } = context;
  checkExtraArguments(context.engineArgs);
  checkWorkspace(plan, given.workspace ?? hooks.env.TF_WORKSPACE);
  const [summary] = await allFinished([storedSummary(plan), checkStore(context), sealerFor(given.encryptTo)]);
  await clear(plan, summary, given);

  const planFile = scratchFile('tfplan');
  const fetching = awaitedLater(
    allFinished([writePieces(planFile, plan.read('plan')), plan.verify(['plan', 'summary', 'workspace', 'data-dir'])]),
  );
  const place = await restore(plan, context, async () => {
    await fetching;
    // If another runner has won by now, the files in this place may be its own.
    await plan.reload();
    await checkClaimable(plan, given.retry);
  });

  const carried = resolveSettings(given.given, await carriedConfig(plan, place));
  const settings = withCarried(given, carried);
  hooks.use(settings, place.dir);
  // The carried guards add to the given ones. Only a flag or a variable can lift one of them.
  if (carried.configFile) await clear(plan, summary, carried);

  const engine = await matchingEngine(plan, place, { ...context, settings }, await sighting);
  await installProviders(engine, store, plan.manifest.providers);
  if (hooks.has('pre-apply', 'post-apply', 'on-error', 'always')) await giveHooksThePlan(plan, planFile, context);
  await hooks.run('pre-apply');

  // Hooks may have supplied ephemeral variables, and the plan has aged while they ran.
  if (plan.manifest.workspace) engine.env.TF_WORKSPACE = plan.manifest.workspace;
  const variables = await applyVariables(plan, planFile, engine, { ...context, settings });
  for (const guards of [given, carried]) await clear(plan, summary, guards);
  return { engine, planFile, variables, summary, settings };
}

function checkWorkspace({ ref, manifest }: StoredPlan, asked: string | undefined): void {
  if (!asked || !manifest.workspace || asked === manifest.workspace) return;
  throw refused(
    'workspace-mismatch',
    `${ref} was planned in the workspace "${manifest.workspace}", not "${asked}". Drop --workspace and TF_WORKSPACE, or plan again.`,
  );
}

async function checkStore({ store, settings }: Context): Promise<void> {
  if (await honoursCreateIfAbsent(store)) return;
  const problem = `The store ${store.url} cannot do create-if-absent (If-None-Match), so two runners could both apply this plan.`;
  if (settings.allowUnsafeClaim) return log.warn(problem);
  throw refused('unsafe-store', `${problem} Use a store that can, or accept the risk with --allow-unsafe-claim.`);
}

async function carriedConfig({ manifest: { origin } }: StoredPlan, place: Place): Promise<Config | undefined> {
  if (!origin) return loadConfig(place.dir);
  return origin.config === undefined ? undefined : loadConfig(place.dir, join(place.root, origin.config));
}

/** The carried config says how to run the stack, unless `--config` names another. It has no say in what is allowed. */
function withCarried(given: Settings, carried: Settings): Settings {
  if (given.config) return given;
  const { engine, var: variables, varFile, lockTimeout, hooksDir, hookTimeout, rescueTimeout } = carried;
  const running = { var: variables, varFile, lockTimeout, hooksDir, hookTimeout, rescueTimeout };
  return { ...given, ...running, engine: engine ?? given.engine, configFile: carried.configFile };
}

/** Hooks get copies, so that nothing they do can change the bytes that are applied. */
async function giveHooksThePlan(plan: StoredPlan, planFile: string, { hooks }: Context): Promise<void> {
  const copy = scratchFile('tfplan');
  await writePieces(copy, readPieces(planFile));
  const json = plan.has('json') ? scratchFile('plan.json') : undefined;
  if (json) await writePieces(json, plan.read('json'));
  hooks.tell({ PLAN_FILE: copy, PLAN_JSON: json });
}
