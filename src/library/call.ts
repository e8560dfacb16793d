import { resolve } from 'node:path';
import { BatonError } from '../base/errors.ts';
import { realPath, statIfPresent } from '../base/files.ts';
import { hookContextOf } from '../hooks/context.ts';
import type { Run } from '../runtime/run.ts';
import { loadConfig } from '../settings/config.ts';
import { flagName } from '../settings/option.ts';
import { SOURCE_OPTIONS } from '../settings/options/source.ts';
import { keysOf, optionFor } from '../settings/options.ts';
import type { Config, Layer, Settings } from '../settings/settings.ts';
import { resolveSettings } from '../settings/settings.ts';

/** One call of an operation, from the command line or from the library. */
export interface Call {
  run: Run;
  settings: Settings;
  /** The stack's folder, for an operation that takes one, or else the current folder. */
  dir: string;
}

/** Reads the folder's config file, and lays what was given over it. */
export async function callIn(run: Run, dir: string, given: Settings): Promise<Call> {
  const config = await loadConfig(dir, given.config);
  const [fromEnv = {}, ...stronger] = given.given;
  return { run, dir, settings: resolveSettings([withoutHookFacts(run, fromEnv, dir, config), ...stronger], config) };
}

/** What a hook was told about its stack is no option for another. Its store serves one that names none. */
function withoutHookFacts({ env }: Run, fromEnv: Layer, dir: string, config: Config | undefined): Layer {
  const context = hookContextOf(env);
  if (!context || context.folders.includes(dir)) return fromEnv;
  const keys = config?.values.store ? (['stack', 'planJson', 'store'] as const) : (['stack', 'planJson'] as const);
  return {
    ...fromEnv,
    ...Object.fromEntries(keys.filter((key) => fromEnv[key] === context[key]).map((key) => [key, undefined])),
  };
}

/** A call on the stack in `folder`, which is fetched first if `gitUrl` is set. */
export async function callOnStack(run: Run, folder: string | undefined, given: Settings): Promise<Call> {
  if (given.gitUrl === undefined) return callIn(run, localFolder(run, folder ?? '.', given), given);
  const { checkNothingIsLost, fetchStack } = await import('../workspace/source/fetch.ts');
  const { root, dir } = await fetchStack(run, given.gitUrl, folder ?? '.', given);
  const call = await callIn(run, dir, given);
  // The stack's own config may name a store beside itself.
  checkNothingIsLost(run, root, call.settings.store);
  return call;
}

export function localFolder({ cwd }: Run, folder: string, given: Settings): string {
  // Variables may hold credentials for all runs, but a ref or a flag shows that this one was meant to fetch.
  const stray = keysOf(SOURCE_OPTIONS).find((key) => (key === 'gitRef' ? given[key] : given.given.at(-1)?.[key]));
  if (stray)
    throw new BatonError(
      'invalid-source',
      `--${flagName(stray, optionFor(stray))} needs --git-url. Give both, or neither.`,
    );
  const dir = realPath(resolve(cwd, folder));
  if (statIfPresent(dir)?.isDirectory()) return dir;
  throw new BatonError(
    'no-configuration',
    `${dir} is not a folder. Name the folder that holds the stack's configuration.`,
  );
}
