import { createReadStream, rmSync } from 'node:fs';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { BatonError, errnoOf } from '../../../base/errors.ts';
import { realPath } from '../../../base/files.ts';
import { formatSize, plural } from '../../../base/units.ts';
import type { Run } from '../../../runtime/run.ts';
import { readArchive, UnsafeArchive } from '../../archive.ts';
import { unpackArchive } from '../../restore.ts';
import { defaultCheckout, takeCheckout } from '../checkout.ts';
import { checkNothingIsLost, folderInSource, pathInSource } from '../fetch.ts';
import { parseOciUrl } from './address.ts';
import { downloadLayer, findLayer } from './artifact.ts';
import type { RegistryOptions } from './registry.ts';
import { Registry } from './registry.ts';

export interface OciOptions extends RegistryOptions {
  ociRef: string | undefined;
  ociMediaType: string | undefined;
  checkoutDir: string | undefined;
  store: string | undefined;
  lockTimeout: number;
  maxWorkspaceSize: number;
  maxWorkspaceFiles: number;
}

/** Fetches and unpacks one artifact, and returns the checkout and the stack's folder in it. */
export async function fetchArtifact(
  run: Run,
  url: string,
  operand: string,
  options: OciOptions,
): Promise<{ root: string; dir: string }> {
  const registry = new Registry(run, parseOciUrl(url), options);
  const ref = options.ociRef ?? 'latest';
  const path = pathInSource(operand, '--oci-url');
  // With no repository to name it after, a stack is named after its folder, so that is stable even for an isolated plan.
  const root = options.checkoutDir ? realPath(options.checkoutDir) : defaultCheckout(run, url, path);
  checkNothingIsLost(run, root, options.store);
  await takeCheckout(run, root, options);
  await run.section('Fetch', async () => {
    run.log.info(`Fetching ${ref} of ${url} into ${root}`);
    const { digest, layer } = await findLayer(registry, ref, options.ociMediaType);
    if (layer.size > options.maxWorkspaceSize) throw tooLarge(url, formatSize(options.maxWorkspaceSize), 'size');
    const file = await downloadLayer(run, registry, layer);
    await unpackLayer(run, file, root, url, options).finally(() => rmSync(file, { force: true }));
    run.log.info({ digest }, `Fetched the artifact ${digest}`);
  });
  const absence = `${url} has no folder ${path} at ${ref}. Correct the path or --oci-ref.`;
  return { root, dir: folderInSource(root, path, '--oci-url', absence) };
}

/** The code that restores a workspace does this too, so nothing is written outside the root, or through a link. */
async function unpackLayer(run: Run, file: string, root: string, url: string, limits: OciOptions): Promise<void> {
  const { maxWorkspaceSize, maxWorkspaceFiles } = limits;
  const tar = (): AsyncIterable<Buffer> =>
    pipeline(createReadStream(file, { signal: run.stop }), createGunzip(), () => {});
  try {
    // A small layer can unpack to any size, so it is measured first.
    let [size, files] = [0, 0];
    for await (const entry of readArchive(tar())) {
      size += entry.size;
      if (size > maxWorkspaceSize) throw tooLarge(url, formatSize(maxWorkspaceSize), 'size');
      if (++files > maxWorkspaceFiles) throw tooLarge(url, plural(maxWorkspaceFiles, 'file'), 'files');
    }
    await unpackArchive(tar(), { root });
  } catch (cause) {
    run.stop.throwIfAborted();
    const problem =
      cause instanceof UnsafeArchive
        ? cause.problem
        : errnoOf(cause)?.startsWith('Z_') && 'its layer is not a gzipped tar';
    if (!problem) throw cause;
    throw new BatonError(
      'artifact-damaged',
      `${url} cannot be unpacked: ${problem}. Mend the artifact, and push it again.`,
      { cause },
    );
  }
}

function tooLarge(url: string, limit: string, what: 'size' | 'files'): BatonError {
  return new BatonError(
    'workspace-too-large',
    `${url} holds more than ${limit}. If that is meant, raise TFBATON_MAX_WORKSPACE_${what.toUpperCase()}.`,
  );
}
