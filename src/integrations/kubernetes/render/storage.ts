import { messageOf } from '../../../base/errors.ts';
import { parseStoreUrl } from '../../../store/location.ts';
import { parseS3Location } from '../../../store/s3/location.ts';
import type { Field, Mapping } from './field.ts';
import { OWN, STORE_FOLDER, verbatim } from './layout.ts';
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
  /** Claims to create. The first holds the store, and the others are extra volumes. */
  claims: Claim[];
}

const ON_VOLUME = [{ name: 'TFBATON_STORE', value: STORE_FOLDER }];

export function readStorage(planConfig: Field, resource: string): Storage {
  const storage = planConfig.only(['storage', 'volumeClaimTemplates']).get('storage');
  const templates = planConfig.get('volumeClaimTemplates');
  const forms = storage.only(['claimName', 'emptyDir', 's3']).keys();
  const claims = templates.items().map((template) => readClaim(template, resource));
  const [first, second] = [...forms.map((form) => storage.get(form)), ...(claims.length > 0 ? [templates] : [])];
  if (first && second) throw second.fault(`cannot be combined with ${first.name}. Keep one of them.`);

  if (claims[0]) return { lasts: true, env: ON_VOLUME, claims, volume: claimVolume(claims[0]) };
  if (forms[0] === 's3') return { lasts: true, env: s3Variables(storage.get('s3')), claims };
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

function s3Variables(s3: Field): EnvVar[] {
  const url = s3.only(['url', 'secretRef']).get('url');
  const value = url.matching(/^s3:\/\//, 'a URL such as s3://bucket/prefix');
  try {
    parseS3Location(parseStoreUrl(value, '/'), {});
  } catch (error) {
    throw url.fault(`is invalid. ${messageOf(error).replace('--store', 'A store')}`);
  }
  const store = { name: 'TFBATON_STORE', value: verbatim(value) };
  if (!s3.get('secretRef').isSet) return [store];
  const name = objectName(s3.get('secretRef').only(['name']).get('name'));
  // Under these names the credentials are the store's alone: the engine and hooks do not get them.
  const credentials = ['ACCESS_KEY_ID', 'SECRET_ACCESS_KEY', 'SESSION_TOKEN'].map((key) => ({
    name: `TFBATON_S3_${key}`,
    valueFrom: { secretKeyRef: { name, key: `AWS_${key}`, optional: key === 'SESSION_TOKEN' || undefined } },
  }));
  return [store, ...credentials];
}
