import { hclLiteral } from '../../../engine/hcl-literal.ts';
import type { DataSource } from '../runner/setup.ts';
import { type Field, type Mapping, requireDistinct } from './field.ts';
import type { EnvVar } from './manifest.ts';
import { objectName } from './names.ts';

export interface Variables {
  /** `NAME=VALUE`, for values that are written in the resource. */
  assignments: string[];
  /** Values of Secrets and ConfigMaps reach the engine as `TF_VAR_` variables, and never as arguments. */
  env: EnvVar[];
  envFrom: Mapping[];
}

const PREFIX = 'TF_VAR_';
/** Linux starts no program with an argument of 128 KiB. */
export const LONGEST_VALUE = 127 * 1024;

export function holdsTemplate(values: Field): boolean {
  return values.isSet && JSON.stringify(values.value).includes('${{');
}

/** The variables that the pod's own arguments and environment carry. With `fromController`, the runner's setup has most. */
export function readVariables(spec: Field, fromController: boolean): Variables {
  const variables = new Map<string, string | Mapping>();
  const values = spec.get('values');
  if (values.isSet && !fromController && !holdsTemplate(values)) variables.set('values', literal(values));

  const vars = spec.get('vars').items();
  requireDistinct(vars.map((item) => item.get('name')));
  for (const item of vars) {
    const name = item
      .only(['name', 'value', 'valueFrom'])
      .get('name')
      .matching(/^[\p{L}_][\p{L}\d_-]*$/u, 'a name');
    const [value, valueFrom] = [item.get('value'), item.get('valueFrom').mapping()];
    if (value.isSet === Boolean(valueFrom)) throw item.fault('needs either a value or a valueFrom.');
    if (valueFrom || !fromController) variables.set(name, valueFrom ?? literal(value));
  }

  const envFrom: Mapping[] = [];
  for (const source of fromController ? [] : spec.get('varsFrom').items()) {
    const { kind, keys, ...reference } = readDataSource(source, 'varsKeys');
    const type = kind === 'Secret' ? 'secret' : 'configMap';
    if (!keys) envFrom.push({ prefix: PREFIX, [`${type}Ref`]: reference });
    for (const [at, [key, name]] of (keys ?? []).entries()) {
      if (reference.optional && variables.has(name)) {
        const item = source.get('varsKeys').items()[at] as Field;
        throw item.fault(
          `is optional, and a pod cannot fall back on the earlier value of ${name}. Remove one of them.`,
        );
      }
      variables.set(name, { [`${type}KeyRef`]: { ...reference, key } });
    }
  }

  const assignments: string[] = [];
  const env: EnvVar[] = [];
  for (const [name, value] of variables) {
    if (typeof value === 'string') assignments.push(`${name}=${value}`);
    else env.push({ name: PREFIX + name, valueFrom: value });
  }
  return { assignments, env, envFrom };
}

/** A value as the engine reads it on its command line: text as it is, and anything else as HCL. */
function literal(field: Field): string {
  const text = typeof field.value === 'string' ? field.value : hclLiteral(field.typed);
  if (Buffer.byteLength(text) <= LONGEST_VALUE) return text;
  throw field.fault(
    'is too long for a command line. Put it in a file of the repository, and name that in tfVarsFiles.',
  );
}

/** An item of `varsFrom` or `backendConfigsFrom`. Only the first can rename its keys. */
export function readDataSource(source: Field, keysField: 'varsKeys' | 'keys'): DataSource {
  source.only(['kind', 'name', keysField, 'optional']);
  const keys = source.get(keysField);
  const readKey = (item: Field): [string, string] =>
    keysField === 'keys'
      ? readRenaming(item, /^[\w.-]+$/, 'a key')
      : readRenaming(item, /^[\w.-]+(:[\w-]+)?$/, 'KEY or KEY:VARIABLE');
  return {
    kind: source.get('kind').matching(/^(Secret|ConfigMap)$/, 'Secret or ConfigMap') as DataSource['kind'],
    name: objectName(source.get('name')),
    optional: source.get('optional').flag() || undefined,
    keys: keys.isSet ? keys.items().map(readKey) : undefined,
  };
}

/** `OLD:NEW`, or one name for both. */
export function readRenaming(item: Field, pattern: RegExp, expects: string): [from: string, to: string] {
  const [from = '', to = from] = item.matching(pattern, expects).split(':');
  return [from, to];
}
