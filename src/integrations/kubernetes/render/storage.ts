import { CLOUDS, readBucket } from './buckets.ts';
import type { Field, Mapping } from './field.ts';
import { OWN, STORE_FOLDER } from './layout.ts';
import type { EnvVar, Volume } from './manifest.ts';
import { fitted, LONGEST, labelName, objectName } from './names.ts';

export interface Claim {
  /** The template's name, which is also the volume's. */
  template: Field;
  name: string;
  labels: Record<string, string>;
  annotations: Record<string, string>;
  spec: Mapping;
}

export interface Storage {
  /** Whether a plan outlives its pod. */
  lasts: boolean;
  volume?: Volume;
  env: EnvVar[];
  podLabels?: Record<string, string>;
  /** Claims to create. The first holds the store, and the others are extra volumes. */
  claims: Claim[];
}

const ON_VOLUME = [{ name: 'TFBATON_STORE', value: STORE_FOLDER }];

export function readStorage(planConfig: Field, resource: string): Storage {
  const storage = planConfig.only(['storage', 'volumeClaimTemplates']).get('storage');
  const templates = planConfig.get('volumeClaimTemplates');
  const forms = storage.only(['claimName', 'emptyDir', ...Object.keys(CLOUDS)]).keys();
  const claims = templates.items().map((template) => readClaim(template, resource));
  const [first, second] = [...forms.map((form) => storage.get(form)), ...(claims.length > 0 ? [templates] : [])];
  if (first && second) throw second.fault(`cannot be combined with ${first.name}. Keep one of them.`);

  if (claims[0]) return { lasts: true, env: ON_VOLUME, claims, volume: claimVolume(claims[0]) };
  const cloud = forms[0] && CLOUDS[forms[0]];
  if (cloud && first) return { lasts: true, claims, ...readBucket(first, cloud) };
  const lasts = forms[0] === 'claimName';
  const source = lasts
    ? { persistentVolumeClaim: { claimName: objectName(storage.get('claimName')) } }
    : { emptyDir: storage.get('emptyDir').only(['medium', 'sizeLimit']).mapping() ?? {} };
  return { lasts, env: ON_VOLUME, claims, volume: { name: OWN.store.name, ...source } };
}

export function claimVolume({ template, name }: Claim): Volume {
  return { name: template.text(), persistentVolumeClaim: { claimName: name } };
}

function readClaim(template: Field, resource: string): Claim {
  const metadata = template.only(['apiVersion', 'kind', 'metadata', 'spec']).get('metadata');
  const name = labelName(metadata.only(['name', 'labels', 'annotations']).get('name'));
  const spec = template.get('spec');
  const size = spec.get('resources').get('requests').get('storage');
  if (!(typeof size.value === 'number' && size.value > 0)) {
    size.matching(/^(?=[\d.]*[1-9])(\d+\.?\d*|\.\d+)([KMGTPE]i|[kMGTPE]|[eE]\d+)?$/, 'a size such as 5Gi');
  }
  const modes = spec.get('accessModes');
  if (modes.items().length === 0) throw modes.fault('is missing. Give one, such as [ReadWriteOnce].');
  for (const mode of modes.items()) {
    mode.matching(/^Read(WriteOnce(Pod)?|WriteMany|OnlyMany)$/, 'an access mode such as ReadWriteOnce');
  }
  return {
    template: metadata.get('name'),
    name: fitted(`${name}-${resource}`, LONGEST.object),
    labels: metadata.get('labels').strings(),
    annotations: metadata.get('annotations').strings(),
    spec: spec.mapping() as Mapping,
  };
}
