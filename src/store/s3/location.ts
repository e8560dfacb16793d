import type { Environment } from '../../base/variables.ts';
import { parseCloudUrl, prefixOf } from '../cloud/location.ts';
import type { CloudLocation } from '../cloud/store.ts';
import { malformedStoreUrl } from '../location.ts';

const ENCRYPTIONS = ['AES256', 'aws:kms', 'aws:kms:dsse'] as const;
const CHECKSUMS = ['sha256', 'md5', 'none'] as const;

export type Checksum = (typeof CHECKSUMS)[number];

export interface S3Location extends CloudLocation {
  bucket: string;
  endpoint: string | undefined;
  region: string | undefined;
  encryption: (typeof ENCRYPTIONS)[number] | undefined;
  kmsKeyId: string | undefined;
  checksum: Checksum | undefined;
  requesterPays: boolean;
  /** A role that the store alone assumes. */
  roleArn: string | undefined;
}

export function parseS3Location(text: URL, env: Readonly<Environment>): S3Location {
  const { url, segments, endpoint, parameters } = parseCloudUrl(text, env, {
    variablePrefix: 'TFBATON_S3_',
    parameters: ['region', 'sse', 'kms-key-id', 'checksum', 'requester-pays', 'role-arn'],
    credentialVariables: 'TFBATON_S3_ACCESS_KEY_ID and TFBATON_S3_SECRET_ACCESS_KEY',
  });
  if (!/^[\w.-]+$/.test(text.host)) throw malformedStoreUrl('it names no bucket');
  const oneOf = <T extends string>(name: keyof typeof parameters, choices: readonly T[]): T | undefined => {
    const value = parameters[name];
    if (value === undefined || choices.includes(value as T)) return value as T | undefined;
    throw malformedStoreUrl(`its ${name} is none of ${choices.join(', ')}`);
  };
  const { region, 'kms-key-id': kmsKeyId, 'role-arn': roleArn } = parameters;
  const encryption = oneOf('sse', ENCRYPTIONS) ?? (kmsKeyId ? 'aws:kms' : undefined);
  if (kmsKeyId && encryption === 'AES256') throw malformedStoreUrl('its kms-key-id does not go with sse=AES256');
  if (kmsKeyId && !/^[!-~]+$/.test(kmsKeyId)) throw malformedStoreUrl("its kms-key-id is not a key's ID, alias or ARN");
  if (roleArn && !roleArn.startsWith('arn:')) throw malformedStoreUrl('its role-arn is not an ARN');
  return {
    url,
    bucket: text.host,
    prefix: prefixOf(segments),
    endpoint,
    region,
    encryption,
    kmsKeyId,
    checksum: oneOf('checksum', CHECKSUMS),
    requesterPays: oneOf('requester-pays', ['true', 'false']) === 'true',
    roleArn,
  };
}
