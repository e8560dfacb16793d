import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { startMinio } from '../../scripts/minio.js';
import { kubectlOf, startApiServer } from '../support/control-plane.ts';

/** Through this pod the tests do what an administrator would do on the node, which is also the NFS server. */
const SHELL = {
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'shell', namespace: 'default' },
  spec: {
    securityContext: { runAsUser: 0, runAsGroup: 0 },
    containers: [
      {
        name: 'shell',
        image: 'localhost/tfbaton:test',
        command: ['sleep', 'infinity'],
        volumeMounts: [{ name: 'srv', mountPath: '/srv' }],
      },
    ],
    volumes: [{ name: 'srv', hostPath: { path: '/srv' } }],
  },
};

/** Starts the control plane and MinIO natively, and the node under QEMU. */
export default async function setup(project) {
  if (!process.env.CLUSTER_PARTS) throw new Error('Run "npm run test:cluster", which gives these tests their network.');
  const { machine, tools } = JSON.parse(process.env.CLUSTER_PARTS);
  await execa('ip', ['link', 'set', 'lo', 'up']);
  const minio = await startMinio(tools.minio);
  // The node is named localhost, where QEMU forwards its kubelet's port.
  const { access, servers } = await startApiServer(tools, { 'kubelet-preferred-address-types': 'Hostname' });
  const stop = () => Promise.all([servers.stop(), minio.stop()]);
  try {
    const { kubeconfig, caFile } = access;
    const common = { kubeconfig, 'leader-elect': false, 'secure-port': 0 };
    const programs = dirname(tools.kubelet);
    servers.start(join(programs, 'kube-scheduler'), common);
    servers.start(join(programs, 'kube-controller-manager'), {
      ...common,
      'root-ca-file': caFile,
      // A slow node is not a lost one.
      'node-monitor-grace-period': '1h',
    });
    console.error('Starting the node');
    servers.start('qemu-system-x86_64', qemuArguments(machine, access));
    const kubectl = kubectlOf(tools, kubeconfig);
    const input = JSON.stringify(SHELL);
    await servers.untilSuccess((options) => kubectl(['apply', '-f', '-'], { input, ...options }), 300);
    await servers.untilSuccess((options) => kubectl(['exec', 'shell', '--', 'true'], options), 1200);
  } catch (error) {
    await stop();
    throw error;
  }
  project.provide('tools', tools);
  project.provide('s3Endpoint', minio.endpoint);
  project.provide('cluster', access);
  return stop;
}

function qemuArguments(machine, { url, token }) {
  const boot = 'root=/dev/vda init=/usr/local/bin/start-node console=ttyS0 quiet panic=-1 net.ifnames=0';
  // Clearing memory is slow under emulation, and code that is loaded at a new address is translated again.
  const speed = 'init_on_alloc=0 norandmaps mitigations=off';
  return [
    ...['-accel', 'tcg,tb-size=1024', '-smp', '1', '-m', '4096'],
    ...['-nodefaults', '-no-reboot', '-display', 'none', '-serial', 'stdio'],
    ...['-kernel', join(machine, 'vmlinuz'), '-initrd', join(machine, 'initrd.img')],
    ...['-append', `${boot} ${speed} API_PORT=${new URL(url).port} API_TOKEN=${token}`],
    ...['-drive', `file=${join(machine, 'disk')},format=raw,if=virtio,snapshot=on`],
    ...['-nic', 'user,model=virtio-net-pci,ipv6=off,hostfwd=tcp:127.0.0.1:10250-:10250'],
    ...['-device', 'virtio-rng-pci'],
  ];
}
