import { BatonError } from '../../base/errors.ts';
import type { Environment } from '../../base/variables.ts';
import type { Run } from '../../runtime/run.ts';
import type { S3Location, Target } from './location.ts';
import { DEFAULT_REGION } from './location.ts';
import type { Credentials } from './sign.ts';

/** With an endpoint and fixed keys there is nothing to work out. In every other case the AWS SDK does it. */
export async function findTarget(run: Run, location: S3Location, knownRegion?: string): Promise<Target> {
  const { env } = run;
  const region = knownRegion ?? location.region ?? (env.AWS_REGION || env.AWS_DEFAULT_REGION || undefined);
  const profile = env.TFBATON_S3_PROFILE || undefined;
  const fixed = keysFrom(env, 'TFBATON_S3') ?? (profile || env.AWS_PROFILE ? undefined : keysFrom(env, 'AWS'));
  if (location.endpoint && fixed) {
    const base = `${location.endpoint.replace(/\/+$/, '')}/${location.bucket}`;
    return { base, region: region ?? DEFAULT_REGION, credentials: async () => fixed };
  }
  return (await import('./sdk.ts')).targetFromSdk(run, location, { region, profile, credentials: fixed });
}

/** Variables are trimmed, because a Secret that was made from a file often ends with a newline. */
export function keysFrom(env: Readonly<Environment>, prefix: 'TFBATON_S3' | 'AWS'): Credentials | undefined {
  const [accessKeyId, secretAccessKey, sessionToken] = ['ACCESS_KEY_ID', 'SECRET_ACCESS_KEY', 'SESSION_TOKEN'].map(
    (name) => env[`${prefix}_${name}`]?.trim() || undefined,
  );
  if (accessKeyId && secretAccessKey) return { accessKeyId, secretAccessKey, sessionToken };
  if (prefix === 'AWS' || !(accessKeyId || secretAccessKey)) return undefined;
  throw new BatonError(
    'invalid-store',
    'Set both TFBATON_S3_ACCESS_KEY_ID and TFBATON_S3_SECRET_ACCESS_KEY, or neither.',
  );
}
