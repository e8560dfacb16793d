import { readPieces } from '../../../base/files.ts';
import { JsonReader, readJson } from '../../../base/json-reader.ts';
import { isKubernetesType } from '../../../engine/plan-json.ts';
import { stateResources } from '../../../engine/state-json.ts';
import type { StateReader } from '../../../operations/apply/options.ts';
import { Secrets } from './secrets.ts';

/** The state's Kubernetes resources, one JSON object a line. `k8s export` finds in it what the plan did not know. */
export const APPLIED_VALUES: StateReader = {
  part: 'applied-values',
  isNeededFor: (summary) => summary.hasKubernetes,
  read: appliedValues,
};

async function* appliedValues(stateJson: string): AsyncGenerator<Buffer> {
  // A password that this apply made is in no plan, so only now can it be recognised in a manifest.
  const secrets = new Secrets();
  await readJson(
    readPieces(stateJson),
    stateResources(({ type, values, sensitive_values: mask }) => secrets.addResource(type, values, mask)),
  );

  let lines = '';
  const reader = new JsonReader(
    stateResources(({ address, type, mode, deposed_key: deposed, values, sensitive_values = {} }) => {
      if (!values || !isKubernetesType(type) || mode !== 'managed' || deposed) return;
      const looks_secret = type === 'kubectl_manifest' && secrets.areInBodyOf(JSON.parse(values));
      // The values stay text, which keeps 64-bit integers exact.
      lines += `${JSON.stringify({ address, sensitive_values, looks_secret }).slice(0, -1)},"values":${values}}\n`;
    }),
  );
  for await (const piece of readPieces(stateJson)) {
    reader.write(piece);
    yield Buffer.from(lines);
    lines = '';
  }
  reader.end();
}
