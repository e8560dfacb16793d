import type { S3ClientConfig } from '@aws-sdk/client-s3';
import type { Environment } from '../../base/variables.ts';
import { homeFolder } from '../../runtime/identity.ts';
import { loadWithEnvironment } from '../../runtime/libraries.ts';
import type { Run } from '../../runtime/run.ts';
import type { S3Location, Target } from './location.ts';
import { DEFAULT_REGION } from './location.ts';
import type { Credentials } from './sign.ts';

interface Known {
  region?: string;
  profile?: string;
  credentials?: Credentials;
}

/** Takes the credential chain, the region and the endpoint from the SDK, and so from every AWS setting that it knows. */
export async function targetFromSdk(run: Run, { bucket, endpoint }: S3Location, known: Known): Promise<Target> {
  const env: Environment = {
    ...run.env,
    // The SDK is pinned, so its notice about future Node versions is nothing a user can act on.
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
    // It throws when it finds no home folder, as under a uid with no passwd entry.
    HOME: homeFolder(run.env) ?? run.scratch.folder,
  };
  const { HeadBucketCommand, S3Client } = await loadWithEnvironment(
    '@aws-sdk/client-s3',
    env,
    () => import('@aws-sdk/client-s3'),
  );
  const config: S3ClientConfig = {
    ...known,
    endpoint,
    forcePathStyle: Boolean(endpoint || env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL),
    logger: { debug() {}, info() {}, warn() {}, error() {} },
  };
  const region = await new S3Client(config).config.region().catch(() => DEFAULT_REGION);
  const client = new S3Client({ ...config, region });

  // The request is built, for its URL, but never sent.
  let base = '';
  const command = new HeadBucketCommand({ Bucket: bucket });
  command.middlewareStack.add(
    () =>
      async ({ request }) => {
        const { protocol, hostname, port, path } = request as {
          protocol: string;
          hostname: string;
          port?: number;
          path: string;
        };
        base = `${protocol}//${hostname}${port ? `:${port}` : ''}${path.replace(/\/+$/, '')}`;
        return { response: {}, output: { $metadata: {} } };
      },
    { step: 'build' },
  );
  await client.send(command);
  return { base, region, credentials: () => client.config.credentials() };
}
