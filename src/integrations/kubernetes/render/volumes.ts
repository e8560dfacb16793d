import { posix } from 'node:path';
import { isWithin } from '../../../base/files.ts';
import { type Field, type Mapping, requireDistinct } from './field.ts';
import { OWN, PROGRAM, RESERVED_PREFIX, TERMINATION_LOG } from './layout.ts';
import type { Volume } from './manifest.ts';
import { labelName } from './names.ts';
import { type Claim, claimVolume } from './storage.ts';

/** The types that the restricted Pod Security level admits. */
const RESTRICTED = 'configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret'.split(
  ' ',
);
const RUNNER_PATHS = [...Object.values(OWN).map(({ mountPath }) => mountPath), TERMINATION_LOG, PROGRAM];

/** The user's volumes and the runner container's mounts of them. A volume may also serve an init container alone. */
export function readVolumes(podSpec: Field, claims: readonly Claim[]): { volumes: Volume[]; mounts: Mapping[] } {
  const volumes = podSpec.get('volumes').items();
  const names = [...claims.map(({ template }) => template), ...volumes.map((volume) => volume.get('name'))];
  for (const name of names) checkName(name);
  requireDistinct(names);
  for (const volume of volumes) checkType(volume);

  const mounted = new Set<string>();
  for (const container of [podSpec, ...podSpec.get('initContainers').items()]) {
    const mounts = container.get('volumeMounts').items();
    for (const mount of mounts) {
      const name = checkName(mount.get('name'));
      if (!names.some((known) => known.text() === name)) {
        throw mount.get('name').fault(`is "${name}", but there is no such volume. Add it, or remove the mount.`);
      }
      mounted.add(name);
    }
    const paths = mounts.map((mount) => mount.get('mountPath'));
    requireDistinct(paths, absolute);
    if (container === podSpec) for (const path of paths) checkShadow(path);
  }
  const unused = names.find((name) => name !== claims[0]?.template && !mounted.has(name.text()));
  if (unused) throw unused.fault(`is "${unused.text()}", which nothing mounts. Add it to volumeMounts, or remove it.`);

  return {
    volumes: [...claims.slice(1).map(claimVolume), ...volumes.map((volume) => volume.value as Volume)],
    mounts: (podSpec.get('volumeMounts').value ?? []) as Mapping[],
  };
}

function checkName(field: Field): string {
  const name = labelName(field);
  if (!name.startsWith(RESERVED_PREFIX)) return name;
  throw field.fault(
    `is "${name}", but names that start with ${RESERVED_PREFIX} are reserved for the runner. Rename it.`,
  );
}

function checkType(volume: Field): void {
  const [type, another] = volume.keys().filter((key) => key !== 'name');
  // Kubernetes would take a volume with no type for an emptyDir, which hides a slip in indentation.
  if (!type || another) throw volume.fault('needs exactly one type, such as configMap, secret or emptyDir.');
  if (!volume.get(type).mapping()) throw volume.get(type).fault('is blank. Give its settings, or {} for none.');
  if (!RESTRICTED.includes(type)) volume.get(type).warn('is a type that the restricted Pod Security level refuses.');
}

function absolute(field: Field): string {
  if (!posix.isAbsolute(field.text())) throw field.fault('is relative. Start it with a slash.');
  return posix.resolve(field.text());
}

function checkShadow(field: Field): void {
  const path = absolute(field);
  // The runner makes its own folder in /tmp, so a mount below it hides nothing.
  const hidden = RUNNER_PATHS.find((own) => isWithin(path, own) || (own !== OWN.tmp.mountPath && isWithin(own, path)));
  if (hidden) throw field.fault(`is ${path}, which shadows the runner's ${hidden}. Mount it elsewhere.`);
}
