import { type Field, type Mapping, requireDistinct } from './field.ts';
import { CONTAINER } from './layout.ts';
import type { EnvVar, Volume } from './manifest.ts';
import { labelName, objectName } from './names.ts';
import type { Claim } from './storage.ts';
import { readVolumes } from './volumes.ts';

/** What `runnerPodTemplate` asks for. */
export interface Template {
  labels: Record<string, string>;
  annotations: Record<string, string>;
  image?: string;
  serviceAccountName?: string;
  env: EnvVar[];
  envFrom: Mapping[];
  volumes: Volume[];
  mounts: Mapping[];
  initContainers: Mapping[];
  securityContext?: Mapping;
  podSecurityContext?: Mapping;
  /** Fields that go into the container and into the pod as they are. */
  container: Mapping;
  pod: Mapping;
}

const mapping = (field: Field): Mapping | undefined => field.mapping();
const mappings = (field: Field): Mapping[] => field.items().map((item) => item.mapping() ?? {});
const text = (field: Field): string | undefined => field.optionalText();

const CONTAINER_FIELDS = { imagePullPolicy: text, resources: mapping };
const POD_FIELDS = {
  affinity: mapping,
  hostAliases: mappings,
  imagePullSecrets: mappings,
  nodeSelector: (field: Field) => field.strings(),
  priorityClassName: text,
  runtimeClassName: text,
  tolerations: mappings,
  topologySpreadConstraints: mappings,
};
const OTHER_FIELDS =
  'env envFrom image initContainers podSecurityContext securityContext serviceAccountName volumeMounts volumes';

export function readTemplate(resourceSpec: Field, claims: readonly Claim[]): Template {
  const template = resourceSpec.get('runnerPodTemplate').only(['metadata', 'spec']);
  const metadata = template.get('metadata').only(['labels', 'annotations']);
  const spec = template.get('spec');
  spec.only([...OTHER_FIELDS.split(' '), ...Object.keys({ ...CONTAINER_FIELDS, ...POD_FIELDS })]);
  const accounts = [spec, resourceSpec].map((owner) => owner.get('serviceAccountName')).filter(text);
  const [account, another = account] = accounts.map(objectName);
  if (account !== another) throw accounts[0]?.fault(`differs from ${accounts[1]?.name}. Keep one of them.`);
  return {
    labels: metadata.get('labels').strings(),
    annotations: metadata.get('annotations').strings(),
    image: text(spec.get('image')),
    serviceAccountName: account,
    env: readEnv(spec.get('env').items()),
    envFrom: mappings(spec.get('envFrom')),
    initContainers: readInitContainers(spec.get('initContainers')),
    ...readVolumes(spec, claims),
    securityContext: mapping(spec.get('securityContext')),
    podSecurityContext: mapping(spec.get('podSecurityContext')),
    container: pick(spec, CONTAINER_FIELDS),
    pod: pick(spec, POD_FIELDS),
  };
}

function pick(spec: Field, readers: Record<string, (field: Field) => unknown>): Mapping {
  const given = Object.entries(readers).filter(([key]) => spec.get(key).isSet);
  return Object.fromEntries(given.map(([key, read]) => [key, read(spec.get(key))]));
}

function readEnv(items: Field[]): EnvVar[] {
  requireDistinct(items.map((item) => item.get('name')));
  return items.map((item) => {
    const name = item.only(['name', 'value', 'valueFrom']).get('name');
    if (name.text() === 'TFBATON_STORE') throw name.fault('is TFBATON_STORE, which spec.planConfig sets. Use that.');
    if (text(item.get('value')) && mapping(item.get('valueFrom'))) throw item.fault('has both value and valueFrom.');
    return item.value as EnvVar;
  });
}

function readInitContainers(list: Field): Mapping[] {
  const names = list.items().map((item) => item.get('name'));
  requireDistinct(names, labelName);
  const taken = names.find((name) => name.text() === CONTAINER);
  if (taken) throw taken.fault(`is "${CONTAINER}", which is reserved for the runner. Rename it.`);
  return mappings(list);
}
