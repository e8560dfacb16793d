import { beforeAll } from 'vitest';
import { useApiServer } from '../../../support/api-server.ts';
import { fromYaml, podOf, toYaml } from './input.ts';

/** A real API server whose namespace `infra` enforces the restricted Pod Security level. */
export function useRestrictedCluster() {
  const cluster = useApiServer();
  beforeAll(async () => {
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    const accounts = ['default', 'tfbaton'].map((name) => ({
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      metadata: { name, namespace: 'infra' },
    }));
    const input = toYaml({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'infra', labels } }, ...accounts);
    await cluster.kubectl(['apply', '-f', '-'], { input });
  });

  /** Pod Security only warns of a Job, and no controller runs here, so each Job's pod is submitted too. */
  const admit = (yaml) => {
    const pods = fromYaml(yaml)
      .filter(({ kind }) => kind.endsWith('Job'))
      .map((workload) => {
        const { metadata } = (workload.spec.jobTemplate ?? workload).spec.template;
        const { name, namespace } = workload.metadata;
        return { apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, name, namespace }, spec: podOf(workload) };
      });
    const flags = ['--dry-run=server', '--validate=strict', '--warnings-as-errors', '--output=name'];
    return cluster.kubectl(['create', ...flags, '-f', '-'], { input: `${yaml}\n---\n${toYaml(...pods)}` });
  };
  return { cluster, admit };
}
