import { usage } from '../../base/errors.ts';
import type { S3Location } from '../location.ts';
import type { Credentials } from './sign.ts';

/** Where a bucket is, and as whom to call it. */
export interface Target {
  /** The bucket's URL, without a final slash. */
  base: string;
  region: string;
  /** Asked before each request, since temporary credentials are renewed. */
  credentials(): Promise<Credentials>;
}

export const DEFAULT_REGION = 'us-east-1';

/** With an endpoint and fixed keys there is nothing to work out. In every other case the AWS SDK does it. */
export async function findTarget(location: S3Location, knownRegion?: string): Promise<Target> {
  const { env } = process;
  const region = knownRegion ?? location.region ?? (env.AWS_REGION || env.AWS_DEFAULT_REGION || undefined);
  const profile = env.TFBATON_S3_PROFILE || undefined;
  const fixed = keysFrom('TFBATON_S3') ?? (profile || env.AWS_PROFILE ? undefined : keysFrom('AWS'));
  if (location.endpoint && fixed) {
    const base = `${location.endpoint.replace(/\/+$/, '')}/${location.bucket}`;
    return { base, region: region ?? DEFAULT_REGION, credentials: async () => fixed };
  }
  return (await import('./sdk.ts')).targetFromSdk(location, { region, profile, credentials: fixed });
}

/** Variables are trimmed, because a Secret that was made from a file often ends with a newline. */
export function keysFrom(prefix: 'TFBATON_S3' | 'AWS'): Credentials | undefined {
  const [accessKeyId, secretAccessKey, sessionToken] = ['ACCESS_KEY_ID', 'SECRET_ACCESS_KEY', 'SESSION_TOKEN'].map(
    (name) => process.env[`${prefix}_${name}`]?.trim() || undefined,
  );
  if (accessKeyId && secretAccessKey) return { accessKeyId, secretAccessKey, sessionToken };
  if (prefix === 'AWS' || !(accessKeyId || secretAccessKey)) return undefined;
  throw usage('invalid-store', 'Set both TFBATON_S3_ACCESS_KEY_ID and TFBATON_S3_SECRET_ACCESS_KEY, or neither.');
}
