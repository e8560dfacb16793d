import { BatonError } from '../../../base/errors.ts';

/** A repository in a registry. */
export interface OciAddress {
  url: string;
  host: string;
  repository: string;
}

export const OCI_URL =
  /^oci:\/\/((?:[a-zA-Z0-9][a-zA-Z0-9.-]*|\[[0-9a-fA-F:]+\])(?::\d{1,5})?)\/([a-z0-9][a-z0-9._-]*(?:\/[a-z0-9][a-z0-9._-]*)*)$/;
export const OCI_URL_FORM = 'oci://HOST/REPOSITORY, with no tag and no credentials';
export const OCI_DIGEST = /^(?:sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$/;
export const OCI_TAG = /^\w[\w.-]{0,127}$/;

const DOCKER_HUB = 'registry-1.docker.io';

export function parseOciUrl(url: string): OciAddress {
  const [, named, path] = OCI_URL.exec(url) ?? [];
  if (!named || !path || !URL.canParse(`https://${named}`))
    throw new BatonError('invalid-source', `--oci-url is invalid. It takes ${OCI_URL_FORM}.`);
  const host = registryHost(named);
  return { url, host, repository: host === DOCKER_HUB && !path.includes('/') ? `library/${path}` : path };
}

/** The host that serves a registry, from a name or a URL such as the keys of a Docker configuration are. */
export function registryHost(name: string): string {
  const host = name.replace(/^https?:\/\/|\/.*$/g, '').toLowerCase();
  return /^(index\.)?docker\.io$/.test(host) ? DOCKER_HUB : host;
}
