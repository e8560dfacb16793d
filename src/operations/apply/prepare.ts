import { join } from 'node:path';
import { readPieces, writePieces } from '../../base/files.ts';
import type { Engine } from '../../engine/engine.ts';
import type { Hooks } from '../../hooks/hooks.ts';
import type { StoredPlan } from '../../repository/stored-plan.ts';
import type { Summary } from '../../review/summary.ts';
import type { Run } from '../../runtime/run.ts';
import { loadConfig } from '../../settings/config.ts';
import type { Config, Settings } from '../../settings/settings.ts';
import { resolveSettings } from '../../settings/settings.ts';
import type { Stack } from '../stack.ts';
import { enforcePolicy } from './admit.ts';
import { installProviders } from './install-providers.ts';
import type { ProbedEngine } from './matching-engine.ts';
import { matchingEngine } from './matching-engine.ts';
import type { ApplyOptions } from './options.ts';
import type { Place, Restored } from './restore.ts';
import { applyVariables } from './variables.ts';

/** All that the engine's apply needs. */
export interface Prepared {
  engine: Engine;
  planFile: string;
  variables: string[];
  summary: Summary;
  /** The caller's options, with what the carried config file adds. */
  options: ApplyOptions;
}

interface Inputs extends Restored {
  summary: Summary;
  probe: Promise<ProbedEngine | undefined>;
}

/** Makes a restored workspace ready to apply: its config file, the engine, providers, pre-apply hooks and variables. */
export async function prepare(
  run: Run,
  plan: StoredPlan,
  { hooks }: Stack,
  inputs: Inputs,
  given: ApplyOptions,
): Promise<Prepared> {
  const { place, planFile, summary } = inputs;
  const carried = resolveSettings(given.given, await carriedConfig(plan, place));
  const options = withCarried(given, carried);
  hooks.configure(options, place.dir);
  // The carried guards add to the given ones. Only a flag or a variable can lift one of them.
  if (carried.configFile) await enforcePolicy(plan, summary, carried);

  const engine = await matchingEngine(run, plan, place, hooks.env, options.engine, await inputs.probe);
  await installProviders(engine, plan.repository, plan.manifest.providers);
  if (hooks.has('pre-apply', 'post-apply', 'on-error', 'always')) await giveHooksThePlan(run, plan, planFile, hooks);
  await hooks.runPhase('pre-apply');

  // Hooks may have supplied ephemeral variables, and the plan has aged while they ran.
  if (plan.manifest.workspace) engine.env.TF_WORKSPACE = plan.manifest.workspace;
  const variables = await applyVariables(plan, planFile, engine, options);
  for (const policy of [given, carried]) await enforcePolicy(plan, summary, policy);
  return { engine, planFile, variables, summary, options };
}

async function carriedConfig({ manifest: { origin } }: StoredPlan, place: Place): Promise<Config | undefined> {
  if (!origin) return loadConfig(place.dir);
  return origin.config === undefined ? undefined : loadConfig(place.dir, join(place.root, origin.config));
}

/** The carried config says how to run the stack, unless `--config` names another. It has no say in what is allowed. */
function withCarried(given: ApplyOptions, carried: Settings): ApplyOptions {
  if (given.config) return given;
  const { engine = given.engine, variables, lockTimeout, hooks, hooksDir, hookTimeout, rescueTimeout } = carried;
  return { ...given, engine, variables, lockTimeout, hooks, hooksDir, hookTimeout, rescueTimeout };
}

/** Hooks get copies, so that nothing they do can change the bytes that are applied. */
async function giveHooksThePlan({ scratch }: Run, plan: StoredPlan, planFile: string, hooks: Hooks): Promise<void> {
  const copy = scratch.file('tfplan');
  await writePieces(copy, readPieces(planFile));
  const json = plan.has('json') ? scratch.file('plan.json') : undefined;
  if (json) await writePieces(json, plan.read('json'));
  hooks.setFacts({ PLAN_FILE: copy, PLAN_JSON: json });
}
