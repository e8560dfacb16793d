import { BatonError } from '../../../base/errors.ts';
import type { Run } from '../../../runtime/run.ts';
import { apiPath, readObject } from '../api.ts';
import type { DataSource } from './setup.ts';
import { namespaceFor } from './setup.ts';

interface DataObject {
  data?: Record<string, string>;
  binaryData?: Record<string, string>;
}

/**
 * The data of a Secret or ConfigMap. It is read from the API server, since a volume is filled when the pod starts, and
 * would miss the outputs of a dependency that the pod has waited for.
 */
export async function readData(run: Run, source: DataSource): Promise<Map<string, Buffer>> {
  const { kind, name, optional } = source;
  const namespace = namespaceFor(run, source);
  const what = `the ${kind} ${namespace}/${name}`;
  const object = await readObject<DataObject>(run, apiPath(namespace, `${kind.toLowerCase()}s`, name), what);
  if (!object && !optional) {
    throw new BatonError(
      'object-not-found',
      `The resource names ${what}, which does not exist. Create it, or correct the name.`,
    );
  }
  const decoded = (data: Record<string, string> = {}, encoding: BufferEncoding): [string, Buffer][] =>
    Object.entries(data).map(([key, value]) => [key, Buffer.from(value, encoding)]);
  return new Map([
    ...decoded(object?.data, kind === 'Secret' ? 'base64' : 'utf8'),
    ...decoded(object?.binaryData, 'base64'),
  ]);
}

/** The chosen keys of several sources, of which the last wins. */
export async function readSources(run: Run, sources: readonly DataSource[] = []): Promise<Map<string, string>> {
  const values = new Map<string, string>();
  for (const source of sources) {
    const data = await readData(run, source);
    for (const [key, name] of source.keys ?? [...data.keys()].map((key) => [key, key] as const)) {
      // tofu-controller does the same, and the state was made with what it did.
      const value = data.get(key)?.toString() ?? (source.kind === 'Secret' ? '' : undefined);
      if (value !== undefined) values.set(name, value);
      if (data.has(key)) continue;
      run.log.warn(
        `The ${source.kind} ${source.name} has no key ${key}, so ${name} is ${value === '' ? 'empty' : 'not set by it'}.`,
      );
    }
  }
  return values;
}
