import { type BatonError, refused } from '../../base/errors.ts';
import { type Choice, chooseEngine } from '../../engine/choose.ts';
import { Engine } from '../../engine/engine.ts';
import { describeEngine, type EngineVersion } from '../../engine/versions.ts';
import type { StoredPlan } from '../../repository/stored-plan.ts';
import type { Context } from '../stack.ts';
import type { Place } from './restore.ts';

/** A program that has said that it is the plan's engine. */
export interface Sighting {
  path: string;
  version: EngineVersion;
}

/**
 * Asks the likely engine for its version while the workspace is still being fetched. Only a match counts: a version
 * manager's shim may need the workspace's files to pick the right one.
 */
export async function lookForEngine(plan: StoredPlan, context: Context): Promise<Sighting | undefined> {
  try {
    const choice = choose(plan, context.dir, context);
    const version = await new Engine(choice, context.dir, context.hooks.env).askVersion();
    return version && !mismatch(plan, version, choice) ? { path: choice.path, version } : undefined;
  } catch {
    // `matchingEngine` looks again, and reports it.
    return undefined;
  }
}

/** The engine that made the plan, set up for the restored workspace. Any other is refused. */
export async function matchingEngine(
  plan: StoredPlan,
  place: Place,
  context: Context,
  seen?: Sighting,
): Promise<Engine> {
  const { env } = context.hooks;
  if (plan.manifest.workspace) env.TF_WORKSPACE = plan.manifest.workspace;
  env.TF_DATA_DIR = place.dataDir;
  const choice = choose(plan, place.dir, context);
  const engine = new Engine(choice, place.dir, env, seen?.path === choice.path ? seen.version : undefined);
  const refusal = mismatch(plan, await engine.version(), choice);
  if (refusal) throw refusal;
  return engine;
}

function choose({ manifest: { engine } }: StoredPlan, dir: string, { settings, hooks }: Context): Choice {
  const hint = engine.name && { name: engine.name, reason: 'it made the plan', lastSeen: engine.path };
  return chooseEngine(settings.engine, dir, hooks.env.PATH, hint);
}

function mismatch({ ref, manifest }: StoredPlan, found: EngineVersion, { path }: Choice): BatonError | undefined {
  const planned = manifest.engine;
  if (found.version !== planned.version || found.name !== (planned.name ?? found.name)) {
    return refused(
      'engine-mismatch',
      `${ref} was made with ${describeEngine(planned)}, but ${path} is ${describeEngine(found)}. ` +
        'Give that version with --engine, or plan again.',
    );
  }
  if (found.platform === (planned.platform ?? found.platform)) return undefined;
  return refused(
    'platform-mismatch',
    `${ref} was made on ${planned.platform}, and this is ${found.platform}. Apply it there, or plan here.`,
  );
}
