import { usage } from '../base/errors.ts';
import type { Config } from './config.ts';
import { comesFrom, flagName, variableName } from './option.ts';
import { keysOf, OPTIONS, type OptionKey, optionFor, type Values } from './options.ts';

export type Layer = Partial<Values>;

export interface Settings extends Values {
  /** What variables and flags said, in that order. */
  given: Layer[];
  configFile: Config | undefined;
}

/** Checks the text of an option. The error names its source but never its value, which may be a secret. */
export function parseOption(key: OptionKey, typed: string | string[], source: string, base: string): unknown {
  const { kind, repeats } = optionFor(key);
  const values = [typed].flat().map((text) => {
    const value = kind.parse(text, base);
    if (value === undefined) throw usage('invalid-option', `${source} is invalid. It takes ${kind.expects}.`);
    return value;
  });
  return repeats ? values : values[0];
}

/** Reads the given options from `TFBATON_*` variables and from flags. A repeatable variable has a value a line. */
export function readGiven(keys: readonly OptionKey[], flags: Partial<Record<OptionKey, string | string[]>>): Layer[] {
  const fromEnv: Record<string, unknown> = {};
  const fromFlags: Record<string, unknown> = {};
  for (const key of keys) {
    const option = optionFor(key);
    const variable = variableName(key, option);
    const typed = comesFrom(option, 'env') ? process.env[variable]?.trim() : undefined;
    const flag = flags[key];
    if (flag !== undefined) fromFlags[key] = parseOption(key, flag, `--${flagName(key, option)}`, '.');
    if (typed && (flag === undefined || option.repeats === 'adding')) {
      fromEnv[key] = parseOption(key, option.repeats ? typed.split(/[\r\n]+/) : typed, variable, '.');
    }
  }
  return [fromEnv, fromFlags];
}

/** Flags win over variables, variables over the config file, and that over defaults. */
export function resolveSettings(given: Layer[], configFile?: Config): Settings {
  const layers = [configFile?.values ?? {}, ...given];
  const values: Record<string, unknown> = {};
  for (const key of keysOf(OPTIONS)) {
    const { fallback, repeats } = optionFor(key);
    const found = layers.map((layer) => layer[key]).filter((value) => value !== undefined);
    values[key] = repeats === 'adding' ? found.flat() : (found.at(-1) ?? fallback);
  }
  return { ...(values as Values), given, configFile };
}
