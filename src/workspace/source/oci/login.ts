import { join } from 'node:path';
import { BatonError } from '../../../base/errors.ts';
import { statIfPresent } from '../../../base/files.ts';
import { readJsonIfValid } from '../../../engine/stack-files.ts';
import type { Run } from '../../../runtime/run.ts';
import { registryHost } from './address.ts';

interface DockerConfig {
  auths?: Record<string, { auth?: string; username?: string; password?: string }>;
}

/** A pull Secret's key, and the name of the file that `docker login` writes. */
const FILES = ['.dockerconfigjson', 'config.json'];

/** The `Authorization` header for a registry, if the folder has a login for it. */
export function readLogin({ log }: Run, folder: string | undefined, host: string): string | undefined {
  if (folder === undefined) return undefined;
  if (!statIfPresent(folder)?.isDirectory())
    throw new BatonError('invalid-source', `--oci-secret-dir ${folder} is not a folder. Mount the Secret there.`);
  const file = FILES.map((name) => join(folder, name)).find((path) => statIfPresent(path));
  if (!file) return undefined;
  const config = readJsonIfValid<DockerConfig>(file);
  if (!config)
    throw new BatonError(
      'invalid-source',
      `${file} is not JSON. Make the Secret with "kubectl create secret docker-registry".`,
    );
  const entry = Object.entries(config.auths ?? {}).find(([name]) => registryHost(name) === host)?.[1];
  const login = entry?.auth
    ? Buffer.from(String(entry.auth), 'base64')
    : entry?.username && `${entry.username}:${entry.password ?? ''}`;
  if (login) return `Basic ${Buffer.from(login).toString('base64')}`;
  log.warn(`${file} has no login for ${host}, so none is sent`);
  return undefined;
}
