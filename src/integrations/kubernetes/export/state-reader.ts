import { writeFileSync } from 'node:fs';
import { readPieces } from '../../../base/files.ts';
import { JsonReader, readJson } from '../../../base/json-reader.ts';
import { isKubernetesType } from '../../../engine/plan-json.ts';
import { stateResources } from '../../../engine/state-json.ts';
import type { Prepared } from '../../../operations/apply/prepare.ts';
import { readVariables } from '../../../operations/plan/engine-plan.ts';
import { scratchFile } from '../../../runtime/scratch.ts';
import { Secrets } from './secrets.ts';

/** Returns a file with the output of `output -json`. A stack with no outputs needs no engine for that. */
export async function outputsFile({ engine, variables, summary }: Prepared): Promise<string> {
  if (summary.hasOutputs) return engine.capture(['output', '-json', ...(await readVariables(engine, variables))]);
  const file = scratchFile('outputs.json');
  writeFileSync(file, '{}\n', { mode: 0o600 });
  return file;
}

/** The state's Kubernetes resources, one JSON object a line. `k8s export` finds in it what the plan did not know. */
export async function* appliedValues(stateJson: string): AsyncGenerator<Buffer> {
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

export async function stateJsonFile({ engine, variables }: Prepared): Promise<string> {
  return engine.capture(['show', '-json', ...(await readVariables(engine, variables))]);
}
