import { BatonError } from '../../../base/errors.ts';
import type { Run } from '../../../runtime/run.ts';
import { parseValues } from '../export/resources.ts';
import type { Fields } from '../export/values.ts';
import { member } from '../export/values.ts';
import { readData, readSources } from './data.ts';
import type { RunnerSetup } from './setup.ts';
import { INPUT_REFERENCE, TYPE_SUFFIX } from './setup.ts';

/** The variables as tofu-controller gathers them, each as JSON text: `varsFrom` over `vars`, and that over `values`. */
export async function gatherVariables(run: Run, setup: RunnerSetup): Promise<Map<string, string>> {
  const variables = new Map<string, string>();
  if (setup.values) variables.set('values', fillInputs(setup.values, await readInputs(run, setup.inputs)));
  for (const [name, json] of Object.entries(setup.vars ?? {})) variables.set(name, json);
  for (const [name, text] of await readSources(run, setup.varsFrom)) variables.set(name, JSON.stringify(text));
  return variables;
}

/** A variable file with all of the variables, or only those of some names. */
export function variableFileText(variables: Map<string, string>, names?: readonly string[]): string {
  const members = [...variables].filter(([name]) => names?.includes(name) ?? true);
  return `{${members.map(([name, json]) => `${JSON.stringify(name)}:${json}`).join(',')}}\n`;
}

async function readInputs(run: Run, secrets: Record<string, string> = {}): Promise<Fields> {
  const inputs: [string, Fields][] = [];
  for (const [alias, name] of Object.entries(secrets)) {
    const data = await readData(run, { kind: 'Secret', name });
    const typed = (key: string, text: string): unknown => {
      try {
        return data.has(key + TYPE_SUFFIX) ? parseValues(`{"value":${text}}`).value : text;
      } catch {
        const advice = `Correct it, or remove ${key}${TYPE_SUFFIX} to make it a string.`;
        throw new BatonError('invalid-resource', `The key ${key} of the Secret ${name} is not JSON. ${advice}`);
      }
    };
    inputs.push([alias, Object.fromEntries([...data].map(([key, value]) => [key, typed(key, value.toString())]))]);
  }
  return Object.fromEntries(inputs);
}

/** Replaces each reference in the JSON text of `spec.values`. All of them are inside strings. */
export function fillInputs(json: string, inputs: Fields): string {
  return json.replace(INPUT_REFERENCE, (_whole, path: string) => {
    const value = path.split('.').slice(1).reduce<unknown>(member, inputs);
    if (value !== undefined && typeof value !== 'object') return JSON.stringify(String(value)).slice(1, -1);
    const problem =
      value === undefined
        ? 'which its Secret does not have. Apply the stack that writes it, or correct the name'
        : 'which is not a string, a number or a switch. Refer to one of its members, or output it as a string';
    throw new BatonError('invalid-resource', `spec.values refers to ${path}, ${problem}.`);
  });
}
