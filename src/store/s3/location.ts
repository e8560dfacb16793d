import type { Environment } from '../../base/variables.ts';
import { malformedStoreUrl } from '../location.ts';
import type { Credentials } from './sign.ts';

export interface S3Location {
  url: string;
  bucket: string;
  /** Empty, or ends with a slash. */
  prefix: string;
  endpoint?: string;
  region?: string;
}

/** Where a bucket is, and as whom to call it. */
export interface Target {
  /** The bucket's URL, without a final slash. */
  base: string;
  region: string;
  /** Asked before each request, since temporary credentials are renewed. */
  credentials(): Promise<Credentials>;
}

export const DEFAULT_REGION = 'us-east-1';

export function parseS3Location(url: URL, env: Readonly<Environment>): S3Location {
  const endpoint = url.searchParams.get('endpoint') ?? (env.TFBATON_S3_ENDPOINT || undefined);
  if (endpoint !== undefined && !(/^https?:\/\//.test(endpoint) && URL.canParse(endpoint))) {
    throw malformedStoreUrl('its endpoint is not an http:// or https:// URL');
  }
  if (url.username || url.password || endpoint?.includes('@')) {
    throw malformedStoreUrl(
      'it holds credentials, which belong in TFBATON_S3_ACCESS_KEY_ID and TFBATON_S3_SECRET_ACCESS_KEY',
    );
  }
  if (!/^[\w.-]+$/.test(url.host)) throw malformedStoreUrl('it names no bucket');
  for (const name of url.searchParams.keys()) {
    if (name !== 'endpoint' && name !== 'region') throw malformedStoreUrl(`it has an unknown parameter, "${name}"`);
  }
  const segments = url.pathname.split('/').filter(Boolean);
  return {
    url: `s3://${url.host}${url.pathname}${url.search}`,
    bucket: url.host,
    prefix: segments.map((segment) => `${decodeSegment(segment)}/`).join(''),
    endpoint,
    region: url.searchParams.get('region') || env.TFBATON_S3_REGION || undefined,
  };
}

function decodeSegment(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw malformedStoreUrl('its prefix has a stray percent sign');
  }
}
