import { OCI_DIGEST, OCI_TAG } from '../../workspace/source/oci/address.ts';
import { matching, optional, path, text, toggle } from '../option.ts';

// The config file is in the repository, so it cannot say where that is.
const traits = { sources: ['env'] } as const;

/** What git allows in a ref's name. That also keeps it from being read as an option or a refspec. */
const ref = matching('ref', /^(?![-+])(?!.*\.\.)[^\s:~^?*[\\]+$/, 'a branch, a tag, a full ref name or a commit');

const artifactRef = matching(
  'ref',
  new RegExp(`${OCI_TAG.source}|${OCI_DIGEST.source}`),
  'a tag, or a whole digest such as sha256:HEX',
);

export const SOURCE_OPTIONS = {
  gitUrl: optional(text('url'), 'fetch this repository; [dir] is then a path inside it', traits),
  gitRef: optional(ref, "the branch, tag or commit to fetch; the default is the remote's HEAD", traits),
  gitSubmodules: toggle('fetch submodules too', traits),
  checkoutDir: optional(path('dir'), 'the folder to fetch into; the default is a stable one in TMPDIR', traits),
  gitSecretDir: optional(
    path('dir'),
    'a mounted Secret with any of username, password, bearerToken, identity, known_hosts and ca.crt',
    traits,
  ),
  gitTokenFile: optional(path('file'), 'a file that holds the HTTPS token, as TFBATON_GIT_TOKEN can', traits),
  gitSshKey: optional(path('file'), 'the private SSH key', traits),
  gitKnownHosts: optional(path('file'), 'the SSH host keys to trust', traits),
  ociUrl: optional(text('url'), 'fetch an artifact from oci://HOST/REPOSITORY; [dir] is then a path inside it', traits),
  ociRef: optional(artifactRef, 'the tag or digest to fetch; the default is latest', traits),
  ociMediaType: optional(text('type'), "the type of the artifact's layer to unpack; the default is its first", traits),
  ociSecretDir: optional(path('dir'), 'a mounted Secret with .dockerconfigjson, ca.crt or both', traits),
  ociInsecure: toggle('reach the registry over plain HTTP', traits),
};
