import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { BatonError } from '../../base/errors.ts';
import { isWithin, realPath } from '../../base/files.ts';
import { bulleted } from '../../base/text.ts';
import { argumentsFromEnvironment, flagValues } from '../../engine/arguments.ts';
import type { Engine } from '../../engine/engine.ts';
import { dataDirOf, localStateOf, moduleFolders, selectedWorkspace } from '../../engine/stack-files.ts';
import { allNames, assignedName, declaredVariables, namesSetBy, suppliedVariables } from '../../engine/variables.ts';
import type { Draft } from '../../repository/draft.ts';
import type { Repository } from '../../repository/repository.ts';
import type { Origin } from '../../repository/schema.ts';
import type { Run } from '../../runtime/run.ts';
import type { Settings } from '../../settings/settings.ts';
import { packTree } from '../../workspace/pack.ts';
import { chooseRoot } from '../../workspace/root.ts';
import { type Layout, workspaceRules } from '../../workspace/rules.ts';
import type { Limits } from '../../workspace/scan.ts';
import { scanTree } from '../../workspace/scan.ts';
import { backendSettings } from '../init.ts';
import type { Stack } from '../stack.ts';
import type { VariableOptions } from '../variables.ts';
import { planVariables } from '../variables.ts';

const SECRET_SETTING =
  /password|secret(?!_suffix)|token$|access_key|credentials$|conn_str|encryption_key|customer_key|private_key|client_key/i;

export type HandOverOptions = Limits &
  VariableOptions &
  Pick<Settings, 'root' | 'configFile' | 'terminationLog' | 'identity' | 'backendConfig'>;

/** Refuses a workspace that is over its limits now, rather than after the engine has planned. */
export function measureWorkspace(repository: Repository, stack: Stack, options: HandOverOptions): void {
  const layout = layoutOf(repository, stack, options);
  scanTree(layout.root, workspaceRules(layout), options);
}

/** Works out what apply must know and what must travel, just before the engine plans. */
export function prepareHandOver(
  repository: Repository,
  stack: Stack,
  engine: Engine,
  options: HandOverOptions,
): { origin: Origin; layout: Layout; workspace: string } {
  const { dir, hooks } = stack;
  const { log } = engine.run;
  const layout = layoutOf(repository, stack, options);
  const { declared, ephemeral } = declaredVariables(dir);
  const supplied = suppliedVariables(dir, hooks.env, planVariables(engine, options));
  const workspace = selectedWorkspace(dir, hooks.env);
  const localState = localStateOf(layout.dataDir, workspace);
  const config =
    layout.configFile && isWithin(layout.root, layout.configFile)
      ? relative(layout.root, layout.configFile)
      : undefined;

  const exposed = config && options.configFile?.values.var?.map(assignedName).find((name) => ephemeral.includes(name));
  if (exposed) {
    const advice = `Give it with --var or TF_VAR_${exposed}.`;
    throw new BatonError(
      'ephemeral-in-config',
      `${layout.configFile} sets the ephemeral variable ${exposed}, and would be stored. ${advice}`,
    );
  }
  if (layout.configFile && !config)
    log.info(`${layout.configFile} is outside the workspace, so give it to apply as well`);
  warnOfFrozenSecrets(engine, options);

  for (const [file, names] of supplied.files)
    if (names.some((name) => ephemeral.includes(name))) layout.excluded.push(realPath(file));
  if (localState) layout.excluded.push(...stateFiles(resolve(dir, localState)));
  const suppliedNames = allNames(supplied);
  const set = declared.filter((name) => suppliedNames.has(name));
  const { TF_DATA_DIR } = hooks.env;
  const dataDir = TF_DATA_DIR && isAbsolute(TF_DATA_DIR) ? layout.dataDir : TF_DATA_DIR || undefined;
  return {
    workspace,
    layout: { ...layout, ephemeral },
    origin: {
      root: layout.root,
      dir: relative(layout.root, dir),
      dataDir,
      config,
      localState,
      variables: { declared, ephemeral, set },
    },
  };
}

export async function storeWorkspace({ log }: Run, draft: Draft, layout: Layout, options: Limits): Promise<void> {
  const rules = workspaceRules(layout);
  const scan = scanTree(layout.root, rules, options);
  if (scan.strayLinks.length > 0)
    log.warn(`These links lead outside the workspace and do not travel:${bulleted(scan.strayLinks, 5)}`);
  await draft.add('workspace', packTree(scan));
  if (!isWithin(layout.root, layout.dataDir))
    await draft.add('data-dir', packTree(scanTree(layout.dataDir, rules, options)));
}

function layoutOf({ run, store }: Repository, { dir, hooks }: Stack, options: HandOverOptions): Layout {
  const dataDir = dataDirOf(dir, hooks.env);
  const modules = moduleFolders(dir, dataDir).filter((folder) => !isWithin(dataDir, folder));
  const root = chooseRoot(options.root, dir, modules);
  const { TF_PLUGIN_CACHE_DIR, TF_LOG_PATH } = hooks.env;
  const storeFolder = isAbsolute(store.url) ? store.url : undefined;
  if (storeFolder && isWithin(realPath(storeFolder), dir)) {
    throw new BatonError(
      'invalid-store',
      `The store ${storeFolder} contains the stack. Give the store a folder of its own.`,
    );
  }
  const ours = [storeFolder, run.scratch.folder, options.terminationLog, ...options.identity, run.env.TFBATON_IDENTITY];
  const excluded = [...ours, TF_PLUGIN_CACHE_DIR, TF_LOG_PATH].flatMap((path) =>
    path ? [realPath(resolve(dir, path))] : [],
  );
  return {
    root,
    dir,
    dataDir,
    modules,
    configFile: options.configFile?.file,
    excluded,
    ephemeral: [],
    startedAt: run.startedAt,
    plannedAt: Date.now(),
  };
}

function stateFiles(state: string): string[] {
  const real = realPath(state);
  return [real, `${real}.backup`, join(dirname(real), `.${basename(real)}.lock.info`)];
}

function warnOfFrozenSecrets(engine: Engine, options: HandOverOptions): void {
  const fromEnv = flagValues(argumentsFromEnvironment(engine.env, 'init'), 'backend-config').map(({ value }) => value);
  const names = [...backendSettings(engine, options), ...fromEnv].flatMap((item) => {
    if (!item.includes('=')) return namesSetBy(resolve(engine.dir, item)).filter((name) => SECRET_SETTING.test(name));
    return SECRET_SETTING.test(assignedName(item)) || /:\/\/[^/@]+:[^/@]+@/.test(item) ? [assignedName(item)] : [];
  });
  if (names.length === 0) return;
  engine.run.log.warn(
    `The backend settings ${names.join(', ')} look like credentials. They are frozen into the stored plan, and apply uses ` +
      "them even after they expire. Give them through the backend's environment variables instead.",
  );
}
