import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { usage } from '../../base/errors.ts';
import { isWithin, realPath } from '../../base/files.ts';
import { bulleted } from '../../base/text.ts';
import { log } from '../../cli/terminal/terminal.ts';
import { argumentsFromEnvironment, flagValues } from '../../engine/arguments.ts';
import { dataDirOf, localStateOf, moduleFolders, selectedWorkspace } from '../../engine/stack-files.ts';
import { allNames, assignedName, declaredVariables, namesSetBy, suppliedVariables } from '../../engine/variables.ts';
import type { Attempt } from '../../repository/draft.ts';
import type { Origin } from '../../repository/schema.ts';
import { scratchFolder } from '../../runtime/scratch.ts';
import { packTree } from '../../workspace/pack.ts';
import { chooseRoot } from '../../workspace/root.ts';
import { type Layout, workspaceRules } from '../../workspace/rules.ts';
import { scanTree } from '../../workspace/scan.ts';
import { backendSettings } from '../init.ts';
import type { Context } from '../stack.ts';

const SECRET_SETTING =
  /password|secret(?!_suffix)|token$|access_key|credentials$|conn_str|encryption_key|customer_key|private_key|client_key/i;

/** Refuses a workspace that is over its limits now, rather than after the engine has planned. */
export function measureWorkspace(context: Context): void {
  const layout = layoutOf(context);
  scanTree(layout.root, workspaceRules(layout), context.settings);
}

/** Works out what apply must know and what must travel, just before the engine plans. */
export function prepareHandOver(
  context: Context,
  variableFlags: string[],
): { origin: Origin; layout: Layout; workspace: string } {
  const { settings, dir, hooks } = context;
  const layout = layoutOf(context);
  const { declared, ephemeral } = declaredVariables(dir);
  const supplied = suppliedVariables(dir, hooks.env, variableFlags);
  const workspace = selectedWorkspace(dir, hooks.env);
  const localState = localStateOf(layout.dataDir, workspace);
  const config =
    layout.configFile && isWithin(layout.root, layout.configFile)
      ? relative(layout.root, layout.configFile)
      : undefined;

  const exposed = config && settings.configFile?.values.var?.map(assignedName).find((name) => ephemeral.includes(name));
  if (exposed) {
    const advice = `Give it with --var or TF_VAR_${exposed}.`;
    throw usage(
      'ephemeral-in-config',
      `${layout.configFile} sets the ephemeral variable ${exposed}, and would be stored. ${advice}`,
    );
  }
  if (layout.configFile && !config)
    log.info(`${layout.configFile} is outside the workspace, so give it to apply as well`);
  warnOfFrozenSecrets(context);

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

export async function storeWorkspace(attempt: Attempt, layout: Layout, { settings }: Context): Promise<void> {
  const rules = workspaceRules(layout);
  const scan = scanTree(layout.root, rules, settings);
  if (scan.strayLinks.length > 0)
    log.warn(`These links lead outside the workspace and do not travel:${bulleted(scan.strayLinks, 5)}`);
  await attempt.add('workspace', packTree(scan));
  if (!isWithin(layout.root, layout.dataDir))
    await attempt.add('data-dir', packTree(scanTree(layout.dataDir, rules, settings)));
}

function layoutOf({ settings, dir, hooks, store }: Context): Layout {
  const dataDir = dataDirOf(dir, hooks.env);
  const modules = moduleFolders(dir, dataDir).filter((folder) => !isWithin(dataDir, folder));
  const root = chooseRoot(settings.root, dir, modules);
  const { TF_PLUGIN_CACHE_DIR, TF_LOG_PATH } = hooks.env;
  const storeFolder = isAbsolute(store.url) ? store.url : undefined;
  if (storeFolder && isWithin(realPath(storeFolder), dir)) {
    throw usage('invalid-store', `The store ${storeFolder} contains the stack. Give the store a folder of its own.`);
  }
  const ours = [
    storeFolder,
    scratchFolder(),
    settings.terminationLog,
    ...settings.identity,
    process.env.TFBATON_IDENTITY,
  ];
  const excluded = [...ours, TF_PLUGIN_CACHE_DIR, TF_LOG_PATH].flatMap((path) =>
    path ? [realPath(resolve(dir, path))] : [],
  );
  return {
    root,
    dir,
    dataDir,
    modules,
    configFile: settings.configFile?.file,
    excluded,
    ephemeral: [],
    plannedAt: Date.now(),
  };
}

function stateFiles(state: string): string[] {
  const real = realPath(state);
  return [real, `${real}.backup`, join(dirname(real), `.${basename(real)}.lock.info`)];
}

function warnOfFrozenSecrets(context: Context): void {
  const fromEnv = flagValues(argumentsFromEnvironment(context.hooks.env, 'init'), 'backend-config').map(
    ({ value }) => value,
  );
  const names = [...backendSettings(context), ...fromEnv].flatMap((item) => {
    if (!item.includes('=')) return namesSetBy(resolve(context.dir, item)).filter((name) => SECRET_SETTING.test(name));
    return SECRET_SETTING.test(assignedName(item)) || /:\/\/[^/@]+:[^/@]+@/.test(item) ? [assignedName(item)] : [];
  });
  if (names.length === 0) return;
  log.warn(
    `The backend settings ${names.join(', ')} look like credentials. They are frozen into the stored plan, and apply uses ` +
      "them even after they expire. Give them through the backend's environment variables instead.",
  );
}
