import { readFileSync } from 'node:fs';
import { allFinished } from '../base/async.ts';
import { log } from '../cli/terminal/terminal.ts';
import { initArguments, locateInput } from '../engine/arguments.ts';
import { chooseEngine } from '../engine/choose.ts';
import { Engine, requireSuccess } from '../engine/engine.ts';
import { requireConfiguration } from '../engine/stack-files.ts';
import { givenVariables } from './plan/engine-plan.ts';
import type { StackContext } from './stack.ts';

/** Finds what is plainly wrong before anything is stored. A pre-init hook may yet provide the engine or the files. */
export function checkStack(context: StackContext): void {
  if (!context.hooks.has('pre-init')) engineForPlanning(context);
}

/** Runs init between its hooks. `meanwhile` is for work that can overlap with the engine's. */
export async function init(context: StackContext, meanwhile?: () => void): Promise<Engine> {
  const { settings, hooks } = context;
  if (settings.workspace) hooks.env.TF_WORKSPACE = settings.workspace;
  await hooks.run('pre-init');
  const engine = engineForPlanning(context);
  await allFinished([engine.version(), runInit(engine, context), Promise.resolve().then(meanwhile)]);
  await hooks.run('post-init');
  return engine;
}

export function backendSettings({ settings, dir }: StackContext): string[] {
  return settings.backendConfig.map((item) => (item.includes('=') ? item : locateInput(item, dir, '--backend-config')));
}

function engineForPlanning(context: StackContext): Engine {
  requireConfiguration(context.dir);
  return engineFor(context);
}

export function engineFor({ settings, dir, hooks }: StackContext): Engine {
  return new Engine(chooseEngine(settings.engine, dir, hooks.env.PATH), dir, hooks.env);
}

async function runInit(engine: Engine, context: StackContext): Promise<void> {
  // Module sources and encryption can use variables. A pre-plan hook may still have a variable file to write.
  const variables = givenVariables(context, engine.dir);
  const args = initArguments(backendSettings(context), variables, log.colour);
  let ending = await engine.run(args);
  const workspace = engine.env.TF_WORKSPACE;
  // A first init insists that the workspace exists, though a plan would create it.
  if (ending.code === 1 && workspace && readFileSync(ending.errors, 'utf8').includes(`"${workspace}"`)) {
    log.info(`The workspace ${workspace} may be new, so init runs again in the default one`);
    ending = await engine.run(args, { env: { TF_WORKSPACE: 'default' } });
  }
  requireSuccess('init', ending);
}
