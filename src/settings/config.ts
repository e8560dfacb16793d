import { join } from 'node:path';
import { BatonError } from '../base/errors.ts';
import { readTextIfPresent, realPath, statIfPresent } from '../base/files.ts';
import type { Config } from './settings.ts';

/** Loads the named config file, or else the folder's own if it has one. */
export async function loadConfig(dir: string, named?: string): Promise<Config | undefined> {
  const file = named ?? configFileIn(dir);
  if (file === undefined) return undefined;
  const text = statIfPresent(file)?.isDirectory() ? undefined : readTextIfPresent(file);
  if (text === undefined) throw new BatonError('invalid-config', `There is no config file ${file}. Correct --config.`);
  const { parseConfig } = await import('./config-parser.ts');
  return parseConfig(text, join(realPath(join(file, '..')), file.slice(file.lastIndexOf('/') + 1)));
}

export function configFileIn(dir: string): string | undefined {
  return ['tfbaton.yaml', 'tfbaton.yml'].map((name) => join(dir, name)).find(statIfPresent);
}
