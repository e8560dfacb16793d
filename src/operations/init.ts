import { readFileSync } from 'node:fs';
import { allFinished, nextTurn } from '../base/async.ts';
import { initArguments, locateInput } from '../engine/arguments.ts';
import { chooseEngine } from '../engine/choose.ts';
import { Engine } from '../engine/engine.ts';
import { requireConfiguration } from '../engine/stack-files.ts';
import type { Run } from '../runtime/run.ts';
import type { Values } from '../settings/options.ts';
import type { Stack } from './stack.ts';
import type { VariableOptions } from './variables.ts';
import { givenVariables } from './variables.ts';

export type InitOptions = VariableOptions & Pick<Values, 'engine' | 'workspace' | 'backendConfig'>;

/** Finds what is plainly wrong before anything is stored. A pre-init hook may yet provide the engine or the files. */
export function checkStack(run: Run, stack: Stack, options: InitOptions): void {
  if (!stack.hooks.has('pre-init')) engineForPlanning(run, stack, options);
}

/** Runs init between its hooks. `meanwhile` is for work that can overlap with the engine's. */
export async function init(run: Run, stack: Stack, options: InitOptions, meanwhile?: () => void): Promise<Engine> {
  const { hooks } = stack;
  if (options.workspace) hooks.env.TF_WORKSPACE = options.workspace;
  await hooks.runPhase('pre-init');
  const engine = engineForPlanning(run, stack, options);
  await allFinished([engine.version(), runInit(engine, options), meanwhile && nextTurn().then(meanwhile)]);
  await hooks.runPhase('post-init');
  return engine;
}

/** The values of `-backend-config`, with each file's path made absolute. */
export function backendSettings(engine: Engine, { backendConfig }: Pick<Values, 'backendConfig'>): string[] {
  return backendConfig.map((item) =>
    item.includes('=') ? item : locateInput(item, engine.folders, '--backend-config'),
  );
}

export function engineFor(run: Run, { dir, hooks }: Stack, options: Pick<Values, 'engine'>): Engine {
  return new Engine(run, chooseEngine(options.engine, { cwd: run.cwd, dir }, hooks.env), dir, hooks.env);
}

function engineForPlanning(run: Run, stack: Stack, options: InitOptions): Engine {
  requireConfiguration(stack.dir);
  return engineFor(run, stack, options);
}

async function runInit(engine: Engine, options: InitOptions): Promise<void> {
  // Module sources and encryption can use variables. A pre-plan hook may still have a variable file to write.
  const args = initArguments(backendSettings(engine, options), givenVariables(engine, options), engine.run.colour);
  let ending = await engine.execute(args);
  const workspace = engine.env.TF_WORKSPACE;
  // A first init insists that the workspace exists, though a plan would create it.
  if (ending.code === 1 && workspace && readFileSync(ending.errors, 'utf8').includes(`"${workspace}"`)) {
    engine.run.log.info(`The workspace ${workspace} may be new, so init runs again in the default one`);
    ending = await engine.execute(args, { env: { TF_WORKSPACE: 'default' } });
  }
  engine.requireSuccess('init', ending);
}
