import type { Field } from './field.ts';
import { objectName } from './names.ts';
import type { Resource } from './resource.ts';
import { checkSupport, REPOSITORY_SUPPORT } from './support.ts';

/** Where a pod fetches the stack from. No ref means the repository's default branch. */
export interface Source {
  url: string;
  ref?: string;
  secret?: string;
  submodules?: boolean;
}

export function isRepository(object: Field): boolean {
  return object.get('kind').value === 'GitRepository';
}

/** A password, or the token that stands for a user in an HTTP URL. */
export function holdsCredentials(url: string): boolean {
  return /^(https?:\/\/[^/]*|\w+:\/\/[^/]*:[^/]*)@/i.test(url);
}

/** The GitRepository of the input that the resource refers to, if it is there. */
export function findRepository({ spec, namespace }: Resource, objects: readonly Field[]): Field | undefined {
  const sourceRef = spec.get('sourceRef').only(['apiVersion', 'kind', 'name', 'namespace']);
  if (!sourceRef.isSet) return undefined;
  sourceRef.get('kind').matching(/^GitRepository$/, 'GitRepository, since a Job fetches from git alone');
  const name = sourceRef.get('name').text();
  const wanted = sourceRef.get('namespace').optionalText() ?? namespace;
  const named = objects.filter((object) => isRepository(object) && object.get('metadata').get('name').value === name);
  const exact = named.filter((object) => namespaceOf(object) === wanted);
  // An object without a namespace gets one when it is applied, so it may be in any.
  const [found, another] = exact.length > 0 ? exact : named.filter((object) => !wanted || !namespaceOf(object));
  if (another) throw sourceRef.fault(`fits two GitRepository documents named "${name}". Remove one.`);
  return found;
}

export function sourceOf(resource: Resource, objects: readonly Field[], revision: string | undefined): Source {
  const repository = findRepository(resource, objects);
  if (repository) return readSource(repository, resource, revision);
  const sourceRef = resource.spec.get('sourceRef');
  if (!sourceRef.isSet) throw sourceRef.fault('is missing. Name a GitRepository, and add that to the same file.');
  const wanted = fullName(sourceRef, resource.namespace);
  const present = objects.filter(isRepository).map((object) => fullName(object.get('metadata')));
  const advice = present.length > 0 ? `It has ${present.join(', ')}. Correct the name.` : 'Add it as a document.';
  throw sourceRef.fault(`names the GitRepository ${wanted}, which is not in the input. ${advice}`);
}

export function readSource(repository: Field, { namespace }: Resource, revision: string | undefined): Source {
  const spec = repository.get('spec');
  checkSupport(spec, REPOSITORY_SUPPORT);
  const url = spec.get('url').matching(/^[^\s-]\S*$/, 'the URL of a git repository');
  if (holdsCredentials(url)) throw spec.get('url').fault('holds credentials. Move them to a Secret, in secretRef.');
  const secretRef = spec.get('secretRef').only(['name']);
  if (secretRef.isSet && namespace && (namespaceOf(repository) ?? namespace) !== namespace) {
    secretRef.warn(
      `is in another namespace than the pod, which cannot mount it there. Copy the Secret to ${namespace}.`,
    );
  }
  const secret = secretRef.isSet ? objectName(secretRef.get('name')) : undefined;
  return { url, ref: revision ?? readRef(spec.get('ref')), secret, submodules: spec.get('recurseSubmodules').flag() };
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
