import { onNode } from './namespace.ts';

export const NFS_SERVER = '10.0.2.15';

/** What a claim needs to get the namespace's volume. */
export const claimSpec = ({ name }) => ({
  storageClassName: name,
  accessModes: ['ReadWriteMany'],
  resources: { requests: { storage: '1Gi' } },
});

/** Offers the namespace a new folder of the node's disk. The kubelet applies `fsGroup` to such a volume. */
export async function addLocalVolume(namespace) {
  const path = `/srv/local/${namespace.name}`;
  await onNode(`mkdir -p ${path}`);
  const anyNode = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'Exists' }] };
  await addVolume(namespace, { local: { path }, nodeAffinity: { required: { nodeSelectorTerms: [anyNode] } } });
}

/** Offers it a new folder of an export, which belongs to root. Returns the folder, as clients and the server name it. */
export async function addNfsVolume(namespace, exported) {
  const path = `/${exported}/${namespace.name}`;
  await onNode(`mkdir /srv${path}`);
  // Each pod gets a cache of its own, as it would on a node of its own.
  await addVolume(namespace, { nfs: { server: NFS_SERVER, path }, mountOptions: ['nfsvers=4.1', 'nosharecache'] });
  return { path, onServer: `/srv${path}` };
}

/** Adds the claim that the manual's resource names. */
export function addClaim(namespace) {
  return namespace.add({ kind: 'PersistentVolumeClaim', metadata: { name: 'efs-claim' }, spec: claimSpec(namespace) });
}

function addVolume(namespace, source) {
  const { resources, ...offered } = claimSpec(namespace);
  const spec = { ...offered, capacity: resources.requests, ...source };
  return namespace.add({ kind: 'PersistentVolume', metadata: { name: namespace.name }, spec });
}
