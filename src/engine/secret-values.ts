import { readTextIfPresent, statIfPresent } from '../base/files.ts';
import type { Environment } from '../base/variables.ts';
import { argumentsFromEnvironment, flagValues } from './arguments.ts';
import { suppliedVariables } from './variables.ts';

const SECRET_NAME = /^TF_VAR_|SECRET|TOKEN|PASSW|CREDENTIAL|_KEY$/i;

/** The values that a command of the engine was given and that may be secret: its variables, and credentials. */
export function secretValues(args: readonly string[], env: Environment, dir: string): string[] {
  const given = [...argumentsFromEnvironment(env, args[0] ?? ''), ...args];
  const assigned = flagValues(given, 'var', 'backend-config').map(({ value }) => value.slice(value.indexOf('=') + 1));
  const inherited = Object.entries(env).flatMap(([name, value]) => (value && SECRET_NAME.test(name) ? [value] : []));
  const files = [...suppliedVariables(dir, env, given).files.keys()].filter((file) => statIfPresent(file)?.isFile());
  const texts = [...assigned, ...inherited, ...files.map((file) => readTextIfPresent(file) ?? '')];
  const quoted = texts.flatMap((text) => [...text.matchAll(/"([^"\n]*)"/g)].map(([, inner]) => inner as string));
  return [...assigned, ...inherited, ...quoted];
}
