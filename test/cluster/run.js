// Builds the node's machine, then runs the suites, and all that they start, in a network that has only loopback.
// Arguments go to vitest.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { ensureTool, onPath } from '../../scripts/tools.js';
import { makeMachine } from './machine.js';

/** Programs, and the Debian packages that have them. */
const NEEDED = {
  buildah: 'buildah',
  debootstrap: 'debootstrap',
  gcc: 'gcc libc6-dev',
  ip: 'iproute2',
  'mkfs.ext4': 'e2fsprogs',
  'qemu-system-x86_64': 'qemu-system-x86',
};

if (process.platform !== 'linux' || process.arch !== 'x64' || process.getuid() !== 0)
  throw new Error('The cluster tests run as root, on Linux for x86-64.');
const missing = Object.entries(NEEDED).flatMap(([program, packages]) => (onPath(program) ? [] : packages.split(' ')));
if (missing.length > 0) {
  if (!onPath('apt-get')) throw new Error(`The cluster tests need what Debian calls ${missing.join(', ')}.`);
  console.error(`Installing ${missing.join(', ')}`);
  await execa('apt-get', ['update']);
  await execa('apt-get', ['install', '--yes', '--no-install-recommends', ...missing]);
}
const tools = Object.fromEntries(
  ['etcd', 'kube-apiserver', 'kubectl', 'kubelet', 'minio', 'tini', 'tofu'].map((name) => [name, ensureTool(name)]),
);

// Ctrl-C ends the children, and this process stays to remove the disk.
process.on('SIGINT', () => {});
const machine = mkdtempSync(join(tmpdir(), 'baton-cluster-'));
try {
  await makeMachine(machine);
  const isolated = ['--net', '--pid', '--fork', '--kill-child', '--mount-proc', tools.tini, '--'];
  const vitest = ['vitest', 'run', '--config', fileURLToPath(new URL('vitest.config.ts', import.meta.url))];
  const { exitCode = 1 } = await execa('unshare', [...isolated, ...vitest, ...process.argv.slice(2)], {
    env: { CLUSTER_PARTS: JSON.stringify({ machine, tools }) },
    preferLocal: true,
    stdio: 'inherit',
    reject: false,
  });
  process.exitCode = exitCode;
} finally {
  rmSync(machine, { recursive: true, force: true });
}
