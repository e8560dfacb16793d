import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { BatonError, errnoOf } from '../../base/errors.ts';
import { statIfPresent } from '../../base/files.ts';
import { decodeText } from '../../base/text.ts';
import type { Run } from '../../runtime/run.ts';

/** The keys of a Flux GitRepository's Secret. `caFile` is the older name of `ca.crt`. */
const SECRET_KEYS = ['username', 'password', 'bearerToken', 'identity', 'known_hosts', 'ca.crt', 'caFile'];

export interface Credentials {
  username?: string;
  /** For HTTP a password or token, and for SSH the key's passphrase. */
  password?: string;
  token?: string;
  bearerToken?: string;
  sshKey?: string;
  knownHosts?: string;
  certificates?: string;
}

export interface CredentialOptions {
  gitSecretDir: string | undefined;
  gitTokenFile: string | undefined;
  gitSshKey: string | undefined;
  gitKnownHosts: string | undefined;
}

/** Reads the credentials that were given. An option of its own wins over the mounted Secret. */
export function readCredentials(run: Run, options: CredentialOptions): Credentials {
  const { gitSecretDir, gitTokenFile, gitSshKey, gitKnownHosts } = options;
  const secret = gitSecretDir ? readSecret(run, gitSecretDir) : {};
  const named = (file: string | undefined, flag: string): string | undefined => {
    const content = file && read(file, flag);
    if (content === '') throw new BatonError('invalid-source', `${flag} names ${file}, which is empty. Fill it.`);
    return content;
  };
  return {
    username: secret.username,
    password: secret.password,
    token: named(gitTokenFile, '--git-token-file') ?? (run.env.TFBATON_GIT_TOKEN?.trim() || undefined),
    bearerToken: secret.bearerToken,
    sshKey: named(gitSshKey, '--git-ssh-key') ?? secret.identity,
    knownHosts: named(gitKnownHosts, '--git-known-hosts') ?? secret.known_hosts,
    certificates: secret['ca.crt'] ?? secret.caFile,
  };
}

function readSecret({ log }: Run, folder: string): Record<string, string | undefined> {
  if (!statIfPresent(folder)?.isDirectory())
    throw new BatonError('invalid-source', `--git-secret-dir ${folder} is not a folder. Mount the Secret there.`);
  const present = SECRET_KEYS.filter((key) => statIfPresent(join(folder, key)));
  if (present.length === 0) log.warn(`${folder} has none of the files ${SECRET_KEYS.join(', ')}`);
  return Object.fromEntries(present.map((key) => [key, read(join(folder, key), '--git-secret-dir') || undefined]));
}

function read(file: string, flag: string): string {
  try {
    return decodeText(readFileSync(file)).trim();
  } catch (error) {
    // A value that was given in place of its file's name must not be shown.
    const which = statIfPresent(file) ? file : 'the file';
    throw new BatonError(
      'invalid-source',
      `Cannot read ${which} of ${flag} (${errnoOf(error)}). Check the path, and in a pod its mode and fsGroup.`,
    );
  }
}
