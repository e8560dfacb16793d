import { posix } from 'node:path';
import { BatonError } from '../../../base/errors.ts';
import type { RunnerSetup } from '../runner/setup.ts';
import { cloudToken } from './backend.ts';
import type { Field } from './field.ts';
import { CHECKOUT } from './layout.ts';
import { fitted, LONGEST, labelName, objectName } from './names.ts';
import { readSetup } from './setup.ts';
import { readStorage, type Storage } from './storage.ts';
import { checkSupport, TERRAFORM_SUPPORT } from './support.ts';
import { readTemplate, type Template } from './template.ts';
import { readVariables, type Variables } from './variables.ts';

/** A `Terraform` resource, checked. */
export interface Resource {
  name: string;
  namespace?: string;
  metadata: Field;
  spec: Field;
  /** The stack's name, after the namespace and its slash. */
  stack: string;
  /** This and `varFiles` start from the top of the repository. */
  path?: string;
  varFiles: string[];
  workspace?: string;
  destroy: boolean;
  targets: string[];
  parallelism?: number;
  approvePlan?: string;
  planOnly: boolean;
  suspend: boolean;
  gracePeriod?: number;
  /** The folder that the source is fetched into. */
  checkout: string;
  variables: Variables;
  setup: RunnerSetup;
  storage: Storage;
  template: Template;
}

export interface Reading {
  /** Reads only the resources of this name. */
  only?: string;
  defaultNamespace?: string;
  fromController?: boolean;
}

/** With what the server adds, so that the output of `kubectl get` can be rendered. */
const METADATA = `name namespace labels annotations creationTimestamp deletionGracePeriodSeconds deletionTimestamp
  finalizers generateName generation managedFields ownerReferences resourceVersion selfLink uid`.split(/\s+/);

export function isResource(object: Field): boolean {
  return object.get('kind').value === 'Terraform';
}

/** The `Terraform` resources among the objects, or only those of one name. There is at least one. */
export function readResources(objects: readonly Field[], reading: Reading): Resource[] {
  const { only } = reading;
  const resources = objects
    .filter((object) => isResource(object) && (!only || object.get('metadata').get('name').value === only))
    .map((object) => readResource(object, reading));
  if (resources.length === 0) {
    const advice = only ? ` named "${only}". Correct --resource.` : '. Add a document with "kind: Terraform".';
    throw new BatonError('no-resource', `The input has no Terraform resource${advice}`);
  }
  for (const resource of resources) {
    const first = resources.find(({ name, namespace }) => name === resource.name && namespace === resource.namespace);
    if (first !== resource) throw resource.metadata.get('name').fault('is that of an earlier resource. Rename one.');
  }
  return resources;
}

function readResource(object: Field, { defaultNamespace, fromController = false }: Reading): Resource {
  object.only(['apiVersion', 'kind', 'metadata', 'spec', 'status']);
  const versions = 'infra.contrib.fluxcd.io/v1alpha1 or infra.contrib.fluxcd.io/v1alpha2';
  object.get('apiVersion').matching(/^infra\.contrib\.fluxcd\.io\/v1alpha[12]$/, versions);
  const [metadata, spec] = [object.get('metadata').only(METADATA), object.get('spec')];
  const name = objectName(metadata.get('name'));
  checkSupport(spec, TERRAFORM_SUPPORT);
  const workspace = optionally(spec.get('workspace'), (field) => field.matching(/^\w[\w.-]*$/, 'a workspace name'));
  const stack = workspace && workspace !== 'default' ? `${name}/${workspace}` : name;
  const storage = readStorage(spec.get('planConfig'), name);
  const list = (key: string, read: (item: Field) => string): string[] => spec.get(key).items().map(read);
  const variables = readVariables(spec, fromController);
  return {
    name,
    namespace: optionally(metadata.get('namespace'), labelName) ?? defaultNamespace,
    metadata,
    spec,
    stack: fitted(stack, LONGEST.stack - LONGEST.label - 1),
    path: optionally(spec.get('path'), repositoryPath),
    varFiles: list('tfVarsFiles', repositoryPath),
    workspace,
    destroy: spec.get('destroy').flag(),
    targets: list('targets', (item) => item.text()),
    parallelism: spec.get('parallelism').count() || undefined,
    approvePlan: spec.get('approvePlan').optionalText()?.trim(),
    planOnly: spec.get('planOnly').flag(),
    suspend: spec.get('suspend').flag(),
    gracePeriod: spec.get('runnerTerminationGracePeriodSeconds').count(),
    checkout: CHECKOUT,
    variables: { ...variables, env: [...variables.env, ...cloudToken(spec.get('cloud'))] },
    setup: readSetup(spec, name, fromController),
    storage,
    template: readTemplate(spec, storage.claims),
  };
}

function optionally(field: Field, read: (field: Field) => string): string | undefined {
  return field.optionalText() && read(field);
}

function repositoryPath(field: Field): string {
  const path = posix.join('.', field.text().trim()).replace(/\/$/, '');
  if (path.split('/')[0] === '..') throw field.fault('leads out of the repository. Give a path inside it.');
  return path;
}
