import { BatonError } from '../base/errors.ts';
import { collect } from '../base/files.ts';
import { bulleted } from '../base/text.ts';
import type { StoredPlan } from '../repository/stored-plan.ts';
import type { Outputs } from './result-types.ts';

/** The outputs that the plan's apply recorded. */
export async function readOutputs(plan: StoredPlan, showSensitive: boolean): Promise<Outputs> {
  const outputs: Outputs = JSON.parse((await collect(plan.read('outputs'))).toString());
  if (!showSensitive) for (const output of Object.values(outputs)) if (output.sensitive) delete output.value;
  return outputs;
}

export async function readOutput(plan: StoredPlan, name: string, showSensitive: boolean): Promise<unknown> {
  const outputs = await readOutputs(plan, showSensitive);
  const output = Object.hasOwn(outputs, name) ? outputs[name] : undefined;
  if (!output)
    throw new BatonError(
      'output-not-found',
      `${plan.ref} has no such output. It has:${bulleted(Object.keys(outputs))}`,
    );
  if (!('value' in output))
    throw new BatonError('sensitive-output', `The output ${name} is sensitive. Add --show-sensitive.`);
  return output.value;
}
