import { parseAllDocuments, stringify } from 'yaml';

export const STORAGE = {
  claimName: { storage: { claimName: 'efs-claim' } },
  volumeClaimTemplates: { volumeClaimTemplates: [claimTemplate('plans')] },
  emptyDir: { storage: { emptyDir: {} } },
  s3: { storage: { s3: { url: 's3://plans/infra', secretRef: { name: 'plan-store' } } } },
  azure: { storage: { azure: { url: 'az://account/plans/infra' } } },
  gcs: { storage: { gcs: { url: 'gs://plans/infra', secretRef: { name: 'plan-store' } } } },
};

export const REF = `infra/network/20260102T030405678Z-${'ab'.repeat(16)}`;

export function claimTemplate(name, storage = '5Gi') {
  return { metadata: { name }, spec: { accessModes: ['ReadWriteMany'], resources: { requests: { storage } } } };
}

export function terraform(spec = {}, metadata = {}) {
  return {
    apiVersion: 'infra.contrib.fluxcd.io/v1alpha1',
    kind: 'Terraform',
    metadata: { name: 'network', namespace: 'infra', ...metadata },
    spec: { path: './network', sourceRef: { kind: 'GitRepository', name: 'platform' }, ...spec },
  };
}

export function repository(spec = {}, metadata = {}) {
  return {
    apiVersion: 'source.toolkit.fluxcd.io/v1',
    kind: 'GitRepository',
    metadata: { name: 'platform', ...metadata },
    spec: { url: 'https://git.example.com/platform.git', ref: { branch: 'main' }, ...spec },
  };
}

export const toYaml = (...objects) => objects.map((object) => stringify(object, { version: '1.1' })).join('---\n');
export const fromYaml = (text) => parseAllDocuments(text, { version: '1.1' }).map((document) => document.toJS());
export const podOf = (workload) => (workload.spec.jobTemplate ?? workload).spec.template.spec;
export const argsOf = (workload) => podOf(workload).containers[0].args;

export const inPod = (spec) => ({ runnerPodTemplate: { spec } });
export const volume = (name) => ({ name, emptyDir: {} });
export const mountedAt = (...paths) =>
  inPod({ volumes: [volume('a')], volumeMounts: paths.map((mountPath) => ({ name: 'a', mountPath })) });
export const templates = (...list) => ({ planConfig: { volumeClaimTemplates: list } });
