import { resolve } from 'node:path';
import { parseDuration, parseSize } from '../base/units.ts';

/** A type of value, as it is typed in a flag, a variable or the config file. */
export interface Kind<T, Input = T> {
  /** Never set. It carries the type that a library call gives for this kind. */
  input?: Input;
  /** Stands for the value in help. Empty for a switch. */
  placeholder: string;
  /** Completes the sentence "It takes ...". */
  expects: string;
  schema: object;
  choices?: readonly string[];
  /** Gives undefined for an invalid value. Relative paths start from `base`. */
  parse(text: string, base: string): T | undefined;
}

interface Traits {
  /** The flag's name, where it is not the key in kebab case. */
  flag?: string;
  short?: string;
  /** Where the option may come from, beside its flag. The default is both. */
  sources?: readonly ('env' | 'config')[];
}

/** One option, declared once. Its flag, variable, config key, schema, help and completion all derive from this. */
export interface Option<T, Input = unknown> extends Traits {
  /** Never set; see `Kind`. */
  input?: Input;
  kind: Kind<unknown>;
  description: string;
  fallback: T;
  /** The default, as a user would type it. */
  shownDefault?: string;
  /** A repeatable option either adds to the values of weaker sources, or replaces them. */
  repeats?: 'adding' | 'replacing';
}

export function optional<T, Input>(
  kind: Kind<T, Input>,
  description: string,
  traits: Traits = {},
): Option<T | undefined, Input> {
  return { kind, description, fallback: undefined, ...traits };
}

export function defaulted<T, Input>(
  kind: Kind<T, Input>,
  shownDefault: string,
  description: string,
  traits: Traits = {},
): Option<T, Input> {
  return { kind, description, fallback: kind.parse(shownDefault, '/') as T, shownDefault, ...traits };
}

export function repeated<T, Input>(
  kind: Kind<T, Input>,
  repeats: 'adding' | 'replacing',
  description: string,
  traits: Traits = {},
): Option<T[], Input | readonly Input[]> {
  return { kind, description, fallback: [], repeats, ...traits };
}

export function toggle(description: string, traits: Traits = {}): Option<boolean, boolean> {
  return { kind: boolean, description, fallback: false, ...traits };
}

export const boolean: Kind<boolean> = {
  placeholder: '',
  expects: 'true or false',
  schema: { type: 'boolean' },
  parse: (value) => (/^(true|yes|on|1)$/i.test(value) ? true : /^(false|no|off|0)$/i.test(value) ? false : undefined),
};

export function text(placeholder: string): Kind<string> {
  return { placeholder, expects: 'a value', schema: { type: 'string' }, parse: (value) => value || undefined };
}

export function path(placeholder: 'file' | 'dir'): Kind<string> {
  return {
    ...text(placeholder),
    expects: 'a path',
    parse: (value, base) => (value ? resolve(base, value) : undefined),
  };
}

export function matching(placeholder: string, pattern: RegExp, expects: string): Kind<string> {
  const schema = { type: 'string', pattern: pattern.source };
  return { placeholder, expects, schema, parse: (value) => (pattern.test(value) ? value : undefined) };
}

export function oneOf<const T extends string>(...choices: T[]): Kind<T> {
  return {
    placeholder: choices.join('|'),
    expects: `one of ${choices.join(', ')}`,
    schema: { enum: choices },
    choices,
    parse: (value) => choices.find((choice) => choice === value),
  };
}

export const count: Kind<number> = {
  placeholder: 'n',
  expects: 'a whole number',
  schema: { type: 'integer', minimum: 0 },
  parse: (value) => (/^\d{1,15}$/.test(value) ? Number(value) : undefined),
};

export const duration: Kind<number, string | 0> = {
  placeholder: 'duration',
  expects: 'a duration with a unit, such as 90s, 10m, 2h or 7d',
  schema: { anyOf: [{ type: 'string', pattern: '^(\\d+(\\.\\d+)? *(ms|s|m|h|d|w) *)+$' }, { enum: [0, '0'] }] },
  parse: parseDuration,
};

export const timeout: Kind<number, string | 0> = {
  ...duration,
  expects: 'a duration above zero, with a unit, such as 90s or 10m',
  parse: (value) => parseDuration(value) || undefined,
};

export const size: Kind<number, string | number> = {
  placeholder: 'size',
  expects: 'a size, such as 500MB or 2GiB',
  schema: { type: ['string', 'integer'] },
  parse: parseSize,
};

export function flagName(key: string, option: Option<unknown>): string {
  return option.flag ?? key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
}

export function variableName(key: string, option: Option<unknown>): string {
  return `TFBATON_${flagName(key, option).toUpperCase().replaceAll('-', '_')}`;
}

export function comesFrom(option: Option<unknown>, source: 'env' | 'config'): boolean {
  return option.sources?.includes(source) ?? true;
}
