import { messageOf } from '../../../base/errors.ts';
import type { Environment } from '../../../base/variables.ts';
import { parseAzureLocation } from '../../../store/azure/location.ts';
import { parseGcsLocation } from '../../../store/gcs/location.ts';
import { parseStoreUrl } from '../../../store/location.ts';
import { parseS3Location } from '../../../store/s3/location.ts';
import type { Field } from './field.ts';
import { verbatim } from './layout.ts';
import type { EnvVar } from './manifest.ts';
import { objectName } from './names.ts';

interface Cloud {
  example: string;
  parse(url: URL, env: Environment): unknown;
  /** The store's variables, by the Secret's keys. The engine and hooks do not get variables of these names. */
  credentials: { key: string; name: string; optional?: true }[];
  /** What a pod needs to get a workload identity, beside its service account. */
  identityLabels?: Record<string, string>;
}

/** The forms of `planConfig.storage` that need no volume. */
export const CLOUDS: Record<string, Cloud> = {
  s3: {
    example: 's3://bucket/prefix',
    parse: parseS3Location,
    credentials: [
      { key: 'AWS_ACCESS_KEY_ID', name: 'TFBATON_S3_ACCESS_KEY_ID' },
      { key: 'AWS_SECRET_ACCESS_KEY', name: 'TFBATON_S3_SECRET_ACCESS_KEY' },
      { key: 'AWS_SESSION_TOKEN', name: 'TFBATON_S3_SESSION_TOKEN', optional: true },
    ],
  },
  azure: {
    example: 'az://account/container/prefix',
    parse: parseAzureLocation,
    credentials: [
      { key: 'AZURE_STORAGE_KEY', name: 'TFBATON_AZURE_ACCOUNT_KEY', optional: true },
      { key: 'AZURE_STORAGE_SAS_TOKEN', name: 'TFBATON_AZURE_SAS', optional: true },
    ],
    identityLabels: { 'azure.workload.identity/use': 'true' },
  },
  gcs: {
    example: 'gs://bucket/prefix',
    parse: parseGcsLocation,
    credentials: [{ key: 'credentials.json', name: 'TFBATON_GCS_CREDENTIALS' }],
  },
};

/** The variables and the labels that let a pod reach a bucket. */
export function readBucket(bucket: Field, cloud: Cloud): { env: EnvVar[]; podLabels?: Record<string, string> } {
  const url = bucket.only(['url', 'secretRef']).get('url');
  const value = url.matching(new RegExp(`^${cloud.example.split('//')[0]}//`), `a URL such as ${cloud.example}`);
  try {
    cloud.parse(parseStoreUrl(value, '/'), {});
  } catch (error) {
    throw url.fault(`is invalid. ${messageOf(error).replace('--store', 'A store')}`);
  }
  const store = { name: 'TFBATON_STORE', value: verbatim(value) };
  if (!bucket.get('secretRef').isSet) return { env: [store], podLabels: cloud.identityLabels };
  const secret = objectName(bucket.get('secretRef').only(['name']).get('name'));
  const credentials = cloud.credentials.map(({ key, name, optional }) => ({
    name,
    valueFrom: { secretKeyRef: { name: secret, key, optional } },
  }));
  return { env: [store, ...credentials] };
}
