import type { Environment } from '../../base/variables.ts';
import { parseCloudUrl, prefixOf } from '../cloud/location.ts';
import type { CloudLocation } from '../cloud/store.ts';
import { malformedStoreUrl } from '../location.ts';

export interface GcsLocation extends CloudLocation {
  bucket: string;
  /** The service's URL, without a final slash. */
  endpoint: string;
}

export function parseGcsLocation(text: URL, env: Readonly<Environment>): GcsLocation {
  const {
    url,
    segments,
    endpoint = 'https://storage.googleapis.com',
  } = parseCloudUrl(text, env, {
    variablePrefix: 'TFBATON_GCS_',
    parameters: [],
    credentialVariables: 'TFBATON_GCS_CREDENTIALS',
  });
  if (!/^[\w.-]+$/.test(text.host)) throw malformedStoreUrl('it names no bucket');
  return { url, bucket: text.host, prefix: prefixOf(segments), endpoint: endpoint.replace(/\/storage\/v1$/, '') };
}
