import { posix } from 'node:path';
import { version } from '../../../../package.json';
import { CONTROLLER_HOME } from './controller.ts';
import type { Mapping } from './field.ts';
import { CONTAINER, OWN, RESERVED_PREFIX, verbatim } from './layout.ts';
import { type EnvVar, unlessEmpty, type Volume } from './manifest.ts';
import type { Resource } from './resource.ts';
import { setupFor, type Task, taskArguments } from './task.ts';

/** A stopping engine first finishes the operations that are under way, and a database can take this long. */
const GRACE_SECONDS = 1800;
const USER = 65532;
const POD_SECURITY = {
  runAsNonRoot: true,
  runAsUser: USER,
  runAsGroup: USER,
  fsGroup: USER,
  // Otherwise the kubelet walks the whole store before every pod.
  fsGroupChangePolicy: 'OnRootMismatch',
  seccompProfile: { type: 'RuntimeDefault' },
};
const CONTAINER_SECURITY = { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } };

export function podSpec(resource: Resource, task: Task, image: string | undefined): Mapping {
  const { template, variables } = resource;
  const own = ownVolumes(resource, task);
  const container = {
    name: CONTAINER,
    image: image ?? template.image ?? `tfbaton:${version}`,
    args: taskArguments(resource, task).map(verbatim),
    env: environment(resource, task),
    envFrom: unlessEmpty([...template.envFrom, ...variables.envFrom]),
    // A pod that requests nothing is the first to be evicted.
    resources: { requests: { cpu: '100m', memory: '256Mi' } },
    ...template.container,
    volumeMounts: [...own.map(({ volume, mountPath }) => ({ name: volume.name, mountPath })), ...template.mounts],
    securityContext: overlaid({ ...CONTAINER_SECURITY, readOnlyRootFilesystem: true }, template.securityContext),
    terminationMessagePolicy: 'FallbackToLogsOnError',
  };
  const initContainers = template.initContainers.map((init) => ({
    ...init,
    securityContext: overlaid(CONTAINER_SECURITY, init.securityContext as Mapping | undefined),
  }));
  return {
    restartPolicy: 'Never',
    terminationGracePeriodSeconds: resource.gracePeriod ?? GRACE_SECONDS,
    serviceAccountName: template.serviceAccountName,
    // A Service named tfbaton-something would otherwise set TFBATON_ variables.
    enableServiceLinks: false,
    securityContext: overlaid(POD_SECURITY, template.podSecurityContext),
    ...template.pod,
    initContainers: unlessEmpty(initContainers),
    containers: [container],
    volumes: [...own.map(({ volume }) => volume), ...template.volumes],
  };
}

/** A drift check stores nothing, so it does not hold a claim that a plan may need, unless the user mounts that too. */
function usesStore({ storage, template }: Resource, task: Task): boolean {
  const mounts = [template.mounts, ...template.initContainers.map((init) => (init.volumeMounts ?? []) as Mapping[])];
  return task.phase !== 'drift' || mounts.flat().some(({ name }) => name === storage.volume?.name);
}

function ownVolumes(resource: Resource, task: Task): { volume: Volume; mountPath: string }[] {
  const own: ReturnType<typeof ownVolumes> = [OWN.tmp, OWN.workspace].map(({ name, mountPath }) => ({
    volume: { name, emptyDir: {} },
    mountPath,
  }));
  const { volume } = resource.storage;
  if (volume && usesStore(resource, task)) own.push({ volume, mountPath: OWN.store.mountPath });
  if (
    homeOf(resource) === CONTROLLER_HOME &&
    !resource.template.mounts.some(({ mountPath }) => posix.resolve(String(mountPath)) === CONTROLLER_HOME)
  ) {
    own.push({ volume: { name: `${RESERVED_PREFIX}home`, emptyDir: {} }, mountPath: CONTROLLER_HOME });
  }
  const secrets = task.phase === 'apply' ? [] : task.source.secrets;
  if (secrets.length > 0) {
    const sources = secrets.map((name) => ({ secret: { name } }));
    const type = secrets.length === 1 ? { secret: { secretName: secrets[0] } } : { projected: { sources } };
    own.push({ volume: { name: OWN.git.name, ...type }, mountPath: OWN.git.mountPath });
  }
  return own;
}

/** The store and the stack are variables, so that `kubectl exec` can run `tfbaton approve` with no flags. */
function environment(resource: Resource, task: Task): EnvVar[] {
  const { namespace, stack, storage, template, variables } = resource;
  const podNamespace = { name: 'POD_NAMESPACE', valueFrom: { fieldRef: { fieldPath: 'metadata.namespace' } } };
  const all = [
    { name: 'HOME', value: homeOf(resource) },
    ...(namespace && JSON.stringify(setupFor(resource, task)) === '{}' ? [] : [podNamespace]),
    { name: 'TFBATON_STACK', value: `${namespace ?? '$(POD_NAMESPACE)'}/${stack}` },
    ...(usesStore(resource, task) ? storage.env : []),
    ...template.env,
    ...variables.env,
  ];
  return [...new Map(all.map((variable) => [variable.name, variable])).values()];
}

/** Stacks and variables that were written for the controller name files in its home by their full paths. */
function homeOf({ setup }: Resource): string {
  return setup.fromController || setup.files?.some(({ location }) => location === 'home')
    ? CONTROLLER_HOME
    : OWN.tmp.mountPath;
}

/** The user's fields win, and a null takes a default away. */
function overlaid(defaults: Mapping, given: Mapping | undefined): Mapping {
  return Object.fromEntries(Object.entries({ ...defaults, ...given }).filter(([, value]) => value !== null));
}
