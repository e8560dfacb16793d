import { BatonError } from '../../../base/errors.ts';
import { OCI_DIGEST, OCI_TAG, OCI_URL, OCI_URL_FORM } from '../../../workspace/source/oci/address.ts';
import type { Field } from './field.ts';
import { objectName } from './names.ts';
import type { Resource } from './resource.ts';
import { ARTIFACT_SUPPORT, checkSupport, REPOSITORY_SUPPORT } from './support.ts';

/** Where a pod fetches the stack from. */
export type Source = GitSource | ArtifactSource;

/** No ref means the repository's default branch. */
interface GitSource {
  kind: 'git';
  url: string;
  ref?: string;
  secrets: string[];
  submodules?: boolean;
}

interface ArtifactSource {
  kind: 'oci';
  url: string;
  ref?: string;
  /** Those with the login and with the CA. */
  secrets: string[];
  mediaType?: string;
  insecure: boolean;
}

/** Whether a document only says where to fetch from. An OCIRepository that none of the resources names may be meant for Flux. */
export function isSourceOf(resources: readonly Resource[], object: Field): boolean {
  if (!isArtifactRepository(object)) return object.get('kind').value === 'GitRepository';
  const isArtifactUser = ({ spec }: Resource): boolean => isArtifactRepository(spec.get('sourceRef'));
  return resources.filter(isArtifactUser).some((resource) => findRepository(resource, [object]));
}

export function isArtifactRepository(object: Field): boolean {
  return object.get('kind').value === 'OCIRepository';
}

/** A password, or the token that stands for a user in an HTTP URL. */
export function holdsCredentials(url: string): boolean {
  return /^(https?:\/\/[^/]*|\w+:\/\/[^/]*:[^/]*)@/i.test(url);
}

/** The GitRepository or OCIRepository of the input that the resource refers to, if it is there. */
export function findRepository({ spec, namespace }: Resource, objects: readonly Field[]): Field | undefined {
  const sourceRef = spec.get('sourceRef').only(['apiVersion', 'kind', 'name', 'namespace']);
  if (!sourceRef.isSet) return undefined;
  const kind = sourceRef
    .get('kind')
    .matching(/^(Git|OCI)Repository$/, 'GitRepository or OCIRepository. Push the files to one of those');
  const name = sourceRef.get('name').text();
  const wanted = sourceRef.get('namespace').optionalText() ?? namespace;
  const named = objects.filter(
    (object) => object.get('kind').value === kind && object.get('metadata').get('name').value === name,
  );
  const exact = named.filter((object) => namespaceOf(object) === wanted);
  // An object without a namespace gets one when it is applied, so it may be in any.
  const [found, another] = exact.length > 0 ? exact : named.filter((object) => !wanted || !namespaceOf(object));
  if (another) throw sourceRef.fault(`fits two ${kind} documents named "${name}". Remove one.`);
  return found;
}

export function sourceOf(resource: Resource, objects: readonly Field[], revision: string | undefined): Source {
  const repository = findRepository(resource, objects);
  if (repository) return readSource(repository, resource, revision);
  const sourceRef = resource.spec.get('sourceRef');
  if (!sourceRef.isSet) throw sourceRef.fault('is missing. Name a GitRepository, and add that to the same file.');
  const wanted = fullName(sourceRef, resource.namespace);
  const kind = sourceRef.get('kind').text();
  const present = objects
    .filter((object) => object.get('kind').value === kind)
    .map((object) => fullName(object.get('metadata')));
  const advice = present.length > 0 ? `It has ${present.join(', ')}. Correct the name.` : 'Add it as a document.';
  throw sourceRef.fault(`names the ${kind} ${wanted}, which is not in the input. ${advice}`);
}

export function readSource(repository: Field, resource: Resource, revision: string | undefined): Source {
  if (isArtifactRepository(repository)) return readArtifactSource(repository, resource, revision);
  const spec = repository.get('spec');
  checkSupport(spec, REPOSITORY_SUPPORT);
  const url = spec.get('url').matching(/^[^\s-]\S*$/, 'the URL of a git repository');
  if (holdsCredentials(url)) throw spec.get('url').fault('holds credentials. Move them to a Secret, in secretRef.');
  const secret = readSecretName(repository, 'secretRef', resource);
  return {
    kind: 'git',
    url,
    ref: revision ?? readRef(spec.get('ref')),
    secrets: secret ? [secret] : [],
    submodules: spec.get('recurseSubmodules').flag(),
  };
}

function readArtifactSource(repository: Field, resource: Resource, revision: string | undefined): ArtifactSource {
  const spec = repository.get('spec');
  checkSupport(spec, ARTIFACT_SUPPORT);
  if (revision !== undefined && !OCI_TAG.test(revision) && !OCI_DIGEST.test(revision)) {
    throw new BatonError(
      'invalid-option',
      '--revision is invalid. For an OCIRepository it takes a tag, or a whole digest.',
    );
  }
  const selector = spec.get('layerSelector').only(['mediaType', 'operation']);
  if (selector.get('operation').isSet) selector.get('operation').matching(/^(extract|copy)$/, 'extract or copy');
  const secrets = ['secretRef', 'certSecretRef'].flatMap((key) => readSecretName(repository, key, resource) ?? []);
  return {
    kind: 'oci',
    url: spec.get('url').matching(OCI_URL, OCI_URL_FORM),
    ref: revision ?? readArtifactRef(spec.get('ref')),
    secrets: [...new Set(secrets)],
    mediaType: selector.get('mediaType').optionalText(),
    insecure: spec.get('insecure').flag(),
  };
}

function readSecretName(repository: Field, key: string, { namespace }: Resource): string | undefined {
  const secretRef = repository.get('spec').get(key).only(['name']);
  if (!secretRef.isSet) return undefined;
  if (namespace && (namespaceOf(repository) ?? namespace) !== namespace) {
    secretRef.warn(
      `is in another namespace than the pod, which cannot mount it there. Copy the Secret to ${namespace}.`,
    );
  }
  return objectName(secretRef.get('name'));
}

/** In Flux's order of precedence. */
function readArtifactRef(ref: Field): string | undefined {
  const has = (key: string): boolean =>
    ref.only(['digest', 'semver', 'semverFilter', 'tag']).get(key).optionalText() !== undefined;
  if (has('digest')) return ref.get('digest').matching(OCI_DIGEST, 'a whole digest, such as sha256:HEX');
  if (has('semver')) throw ref.get('semver').fault('is not supported. Name a tag or a digest, or give --revision.');
  return has('tag') ? ref.get('tag').matching(OCI_TAG, 'a tag') : undefined;
}

/** In Flux's order of precedence. */
function readRef(ref: Field): string | undefined {
  ref.only(['branch', 'tag', 'semver', 'name', 'commit']);
  const [commit, name, semver, tag, branch] = ['commit', 'name', 'semver', 'tag', 'branch'].map((key) =>
    ref.get(key).optionalText(),
  );
  if (commit || name) return commit ?? name;
  if (semver) throw ref.get('semver').fault('is not supported. Name a tag, or give --revision.');
  return tag ? `refs/tags/${tag}` : branch && `refs/heads/${branch}`;
}

function namespaceOf(object: Field): string | undefined {
  return object.get('metadata').get('namespace').optionalText();
}

function fullName(named: Field, namespace?: string): string {
  const parts = [
    named.get('namespace').optionalText() ?? namespace,
    named.get('name').optionalText() ?? 'one without a name',
  ];
  return parts.filter(Boolean).join('/');
}
