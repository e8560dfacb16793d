import { BatonError } from '../../../base/errors.ts';
import type { Bytes } from '../../../base/files.ts';
import { each, fields, readJson } from '../../../base/json-reader.ts';
import { bulleted } from '../../../base/text.ts';
import type { Run } from '../../../runtime/run.ts';
import { apiPath, callApi, explainAnswer, readObject } from '../api.ts';
import type { RunnerSetup } from './setup.ts';
import { namespaceFor, TYPE_SUFFIX } from './setup.ts';

type OutputsSecret = NonNullable<RunnerSetup['outputs']>;

interface Secret {
  metadata: {
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    ownerReferences?: { apiVersion: string }[];
  };
}

const CONFLICT = 409;
const WRITE_TRIES = 3;
const UNFIT =
  'A Secret holds 1 MiB, under names of letters, digits, dashes, dots and underscores. Choose in "outputs".';
const ADVICE = { 403: 'Apply the Role and RoleBinding that "tfbaton k8s render" prints.', 413: UNFIT, 422: UNFIT };

/** The bytes that tofu-controller writes: a string as it is, and any other value as JSON beside its type. */
export async function outputsData(outputs: Bytes, keys: OutputsSecret['keys']): Promise<Record<string, string>> {
  const all = new Map<string, { value: string; type: string }>();
  await readJson(
    outputs,
    each(fields({ value: 'raw', type: 'raw' }), (output: { value: string; type: string }, name) =>
      all.set(name, output),
    ),
  );
  const entries = (keys ?? [...all.keys()].map((name) => [name, name] as const)).flatMap(
    ([name, key]): [string, string][] => {
      const output = all.get(name);
      if (!output) {
        throw new BatonError(
          'output-not-found',
          `spec.writeOutputsToSecret names the output ${name}, but the stack has:${bulleted([...all.keys()])}\n`,
        );
      }
      return output.type === '"string"'
        ? [[key, JSON.parse(output.value) ?? '']]
        : [
            [key, output.value],
            [key + TYPE_SUFFIX, output.type],
          ];
    },
  );
  return Object.fromEntries(entries.map(([key, text]) => [key, Buffer.from(text).toString('base64')]));
}

/** Creates the Secret, or replaces its data. */
export async function writeOutputs(run: Run, wanted: OutputsSecret, outputs: Bytes): Promise<void> {
  const data = await outputsData(outputs, wanted.keys);
  if (Object.keys(data).length === 0) return;
  const [namespace, { name }] = [namespaceFor(run), wanted];
  const [path, what] = [apiPath(namespace, 'secrets', name), `the Secret ${namespace}/${name}`];
  for (let tries = 1; ; tries++) {
    const present = await readObject<Secret>(run, path, what);
    const metadata = {
      ...present?.metadata,
      name,
      labels: { ...present?.metadata.labels, ...wanted.labels },
      annotations: { ...present?.metadata.annotations, ...wanted.annotations },
      // The Secret would otherwise be collected as garbage when the controller's resource is deleted.
      ownerReferences: present?.metadata.ownerReferences?.filter(
        ({ apiVersion }) => !apiVersion.startsWith('infra.contrib.fluxcd.io/'),
      ),
    };
    const body = { apiVersion: 'v1', kind: 'Secret', ...present, metadata, data };
    const answer = await callApi(
      run,
      present ? { method: 'PUT', path, body } : { method: 'POST', path: apiPath(namespace, 'secrets'), body },
    );
    if (answer.status === 200 || answer.status === 201) return run.log.info(`Wrote the outputs to ${what}`);
    if (answer.status === CONFLICT && tries < WRITE_TRIES) continue;
    throw new BatonError('outputs-not-saved', `Cannot write ${what}: ${explainAnswer(answer, ADVICE)}`);
  }
}
