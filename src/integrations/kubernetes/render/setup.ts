import { posix } from 'node:path';
import { TypedNumber } from '../../../engine/hcl-literal.ts';
import { isFields, member } from '../export/values.ts';
import type { RunnerSetup } from '../runner/setup.ts';
import { INPUT_REFERENCE } from '../runner/setup.ts';
import { readBackend } from './backend.ts';
import { type Field, requireDistinct } from './field.ts';
import { unlessEmpty } from './manifest.ts';
import { labelName, objectName } from './names.ts';
import { asksForSomething } from './support.ts';
import { holdsTemplate, readDataSource, readRenaming } from './variables.ts';

/** What the resource asks of the runner beside its command line. */
export function readSetup(spec: Field, name: string, fromController: boolean): RunnerSetup {
  const list = <T>(key: string, read: (item: Field) => T): T[] | undefined =>
    unlessEmpty(spec.get(key).items().map(read));
  const cliConfig = spec.get('cliConfigSecretRef');
  return {
    fromController: fromController || undefined,
    dependsOn: list('dependsOn', readReference),
    backend: readBackend(spec, name, fromController),
    backendFrom: list('backendConfigsFrom', (item) => readDataSource(item, 'keys')),
    cliConfig: asksForSomething(cliConfig) ? readReference(cliConfig) : undefined,
    files: list('fileMappings', readFileMapping),
    ...(fromController || holdsTemplate(spec.get('values')) ? readValues(spec) : {}),
    ...(fromController && {
      vars: readLiteralVars(spec),
      varsFrom: list('varsFrom', (item) => readDataSource(item, 'varsKeys')),
      // A destroyed stack has no outputs, and the controller leaves its Secret as it is.
      outputs: spec.get('destroy').flag() ? undefined : readOutputsSecret(spec.get('writeOutputsToSecret')),
    }),
  };
}

function readReference(reference: Field): { name: string; namespace?: string } {
  const namespace = reference.only(['name', 'namespace']).get('namespace');
  return { name: objectName(reference.get('name')), namespace: namespace.optionalText() && labelName(namespace) };
}

function readFileMapping(mapping: Field): NonNullable<RunnerSetup['files']>[number] {
  const secret = mapping.only(['secretRef', 'location', 'path']).get('secretRef').only(['name', 'key']);
  const path = posix.join('.', mapping.get('path').text());
  if (/^\.\.?(\/|$)|\/$|[:\n]/.test(path))
    throw mapping.get('path').fault('must name a file inside its location, with no colon.');
  const location = mapping.get('location').matching(/^(home|workspace)$/, 'home or workspace') as 'home' | 'workspace';
  return { name: objectName(secret.get('name')), key: secret.get('key').text(), location, path };
}

function readValues(spec: Field): Pick<RunnerSetup, 'values' | 'inputs'> {
  const sources = spec.get('readInputsFromSecrets').items();
  requireDistinct(sources.map((source) => source.only(['name', 'as']).get('as')));
  const secrets = new Map(sources.map((source) => [source.get('as').text(), objectName(source.get('name'))]));
  const field = spec.get('values');
  if (!field.isSet) return {};
  const values = jsonOf(field.value, field.typed);
  if (values.replace(INPUT_REFERENCE, '').includes('${{')) {
    throw field.fault('holds a template other than ${{ .INPUT.KEY }}. Compute the value in the stack.');
  }
  const inputs = [...values.matchAll(INPUT_REFERENCE)].map(([, path = '']): [string, string] => {
    const alias = path.split('.')[1] as string;
    const secret = secrets.get(alias);
    if (secret) return [alias, secret];
    throw field.fault(`refers to ${path}, but no item of spec.readInputsFromSecrets has "as: ${alias}". Add one.`);
  });
  return { values, inputs: unlessEmpty(Object.fromEntries(inputs)) };
}

function readLiteralVars(spec: Field): RunnerSetup['vars'] {
  const literal = spec
    .get('vars')
    .items()
    .filter((item) => item.get('value').isSet);
  const entries = literal.map((item) => [
    item.get('name').text(),
    jsonOf(item.get('value').value, item.get('value').typed),
  ]);
  return unlessEmpty(Object.fromEntries(entries));
}

/** A value as the API server keeps it for the controller: 1.10 is 1.1, and a 64-bit integer is exact. */
function jsonOf(value: unknown, typed: unknown): string {
  if (typed instanceof TypedNumber && /^-?[1-9]\d*$/.test(typed.digits)) return typed.digits;
  if (Array.isArray(value)) return `[${value.map((item, at) => jsonOf(item, member(typed, at)))}]`;
  if (!isFields(value)) return JSON.stringify(value);
  return `{${Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}:${jsonOf(item, member(typed, key))}`)}}`;
}

function readOutputsSecret(secret: Field): RunnerSetup['outputs'] {
  if (!asksForSomething(secret)) return undefined;
  secret.only(['name', 'labels', 'annotations', 'outputs']);
  return {
    name: objectName(secret.get('name')),
    labels: secret.get('labels').strings(),
    annotations: secret.get('annotations').strings(),
    keys: unlessEmpty(
      secret
        .get('outputs')
        .items()
        .map((item) => readRenaming(item, /^[\w-]+(:[\w.-]+)?$/, 'OUTPUT or OUTPUT:KEY')),
    ),
  };
}
