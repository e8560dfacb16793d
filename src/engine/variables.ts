import { join, resolve } from 'node:path';
import { filesIn, readTextIfPresent, statIfPresent } from '../base/files.ts';
import type { Environment } from '../base/variables.ts';
import type { Folders } from './arguments.ts';
import { argumentsFromEnvironment, flagValues, locateInput } from './arguments.ts';
import { outline } from './hcl.ts';
import { isConfiguration, readJsonIfValid } from './stack-files.ts';

/** The names of the variables that the engine will be given. Values are never kept. */
export interface Supplied {
  /** Set by `-var` or by `TF_VAR_` variables. */
  direct: Set<string>;
  /** Set by files, loaded automatically or not. */
  files: Map<string, string[]>;
}

/** The `varFile` and `var` of one source of settings: the config file, the environment or the flags. */
export interface VariableSource {
  varFile?: string[];
  var?: string[];
}

/** `--var-file` and `--var` as the engine's flags. Sources come weakest first, since the last flag wins. */
export function variableArguments(
  sources: readonly VariableSource[],
  folders: Folders,
  { existingOnly = false } = {},
): string[] {
  const exists = (file: string): boolean =>
    [folders.cwd, folders.dir].some((base) => statIfPresent(resolve(base, file)));
  return sources.flatMap(({ varFile = [], var: assignments = [] }) => [
    ...varFile
      .filter((file) => !existingOnly || exists(file))
      .map((file) => `-var-file=${locateInput(file, folders, '--var-file')}`),
    ...assignments.map((assignment) => `-var=${assignment}`),
  ]);
}

/** The variable flags among `args`, after those that the environment adds to the command. */
export function variableFlags(args: readonly string[], env: Environment, command: string): string[] {
  const uses = flagValues([...argumentsFromEnvironment(env, command), ...args], 'var', 'var-file');
  return uses.map(({ flag, value }) => `-${flag}=${value}`);
}

export function suppliedVariables(dir: string, env: Environment, flags: readonly string[]): Supplied {
  const fromEnv = Object.keys(env).flatMap((name) => (name.startsWith('TF_VAR_') ? [name.slice(7)] : []));
  const automatic = filesIn(dir).filter((name) => /^(terraform|.*\.auto)\.tfvars(\.json)?$/.test(name));
  const files = [...automatic, ...flagValues(flags, 'var-file').map(({ value }) => value)].map((file) =>
    resolve(dir, file),
  );
  return {
    direct: new Set([...fromEnv, ...flagValues(flags, 'var').map(({ value }) => assignedName(value))]),
    files: new Map(files.map((file) => [file, namesSetBy(file)])),
  };
}

export function allNames({ direct, files }: Supplied): Set<string> {
  return new Set([...direct, ...[...files.values()].flat()]);
}

export function assignedName(assignment: string): string {
  return assignment.slice(0, assignment.indexOf('='));
}

export function namesSetBy(file: string): string[] {
  if (!statIfPresent(file)?.isFile()) return [];
  if (file.endsWith('.json')) return Object.keys(readJsonIfValid<object>(file) ?? {});
  return [...outline(readTextIfPresent(file) ?? '').attributes.keys()];
}

/** The root module's variables. Terraform's plan JSON does not say which are ephemeral, so the source is read. */
export function declaredVariables(dir: string): { declared: string[]; ephemeral: string[] } {
  const found = filesIn(dir)
    .filter(isConfiguration)
    .flatMap((name) => (name.endsWith('.json') ? declaredInJson : declaredInHcl)(join(dir, name)));
  const names = (variables: typeof found): string[] => [...new Set(variables.map(([name]) => name))].sort();
  return { declared: names(found), ephemeral: names(found.filter(([, ephemeral]) => ephemeral)) };
}

function declaredInHcl(file: string): [name: string, ephemeral: boolean][] {
  const blocks = outline(readTextIfPresent(file) ?? '').blocks.filter(({ type }) => type === 'variable');
  return blocks.map(({ labels, body }) => [
    labels[0] ?? '',
    /^[("\s]*true/.test(body.attributes.get('ephemeral') ?? ''),
  ]);
}

function declaredInJson(file: string): [name: string, ephemeral: boolean][] {
  // The JSON syntax allows an array of objects wherever it allows an object.
  type Many<T> = T | T[];
  type Variables = Record<string, Many<{ ephemeral?: unknown }>>;
  const documents = [readJsonIfValid<Many<{ variable?: Many<Variables> }>>(file) ?? []].flat();
  return documents
    .flatMap((document) => document.variable ?? [])
    .flatMap((variables) => Object.entries(variables))
    .map(([name, bodies]) => [name, [bodies].flat().some((body) => String(body?.ephemeral) === 'true')]);
}
