import { usage } from '../base/errors.ts';
import { realPath, statIfPresent } from '../base/files.ts';
import { flagName } from '../settings/option.ts';
import { SOURCE_OPTIONS } from '../settings/options/source.ts';
import { keysOf, optionFor } from '../settings/options.ts';
import type { Settings } from '../settings/settings.ts';

/** The stack's folder. `settings` holds flags and variables only, since the config file is in that folder. */
export async function locateStack(operand: string | undefined, settings: Settings): Promise<string> {
  if (settings.gitUrl !== undefined) {
    const { fetchStack } = await import('../workspace/source/fetch.ts');
    return fetchStack(settings.gitUrl, operand ?? '.', settings);
  }
  // Variables may hold credentials for all runs, but a ref or a flag shows that this one was meant to fetch.
  const stray = keysOf(SOURCE_OPTIONS).find((key) => (key === 'gitRef' ? settings : settings.given.at(-1))?.[key]);
  if (stray)
    throw usage('invalid-source', `--${flagName(stray, optionFor(stray))} needs --git-url. Give both, or neither.`);
  const dir = realPath(operand ?? '.');
  if (statIfPresent(dir)?.isDirectory()) return dir;
  throw usage('no-configuration', `${dir} is not a folder. Name the folder that holds the stack's configuration.`);
}
