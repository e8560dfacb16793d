import { beforeAll } from 'vitest';
import { kubectlOf, startApiServer } from './control-plane.ts';
import { tools } from './tools.ts';

export const API_SERVER_TOOLS = ['kube-apiserver', 'etcd', 'kubectl'];

/**
 * Gives the enclosing suite a real kube-apiserver on loopback. It validates, admits and stores objects, but has no
 * controllers and no kubelet. `url`, `token`, `caFile` and `kubeconfig` are set once the suite's tests run.
 */
export function useApiServer() {
  const cluster = {
    /** Runs kubectl as the administrator, and rejects if it fails unless `reject` is false. */
    kubectl: (args, options) => kubectlOf(tools, cluster.kubeconfig)(args, options),
  };
  beforeAll(async () => {
    const { access, stop } = await startApiServer(tools);
    Object.assign(cluster, access);
    return stop;
  });
  return cluster;
}
