// Makes the disk of the virtual machine that is the cluster's one node.
import { createHash } from 'node:crypto';
import { copyFileSync, existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { CACHE, ensureTool } from '../../scripts/tools.js';
import { buildahIn } from '../images/buildah.js';
import { DEBIAN_RELEASE, debianSystem, makeStandIns } from '../images/stand-ins.js';

const PACKAGES = `linux-image-cloud-amd64 initramfs-tools containerd runc containernetworking-plugins iproute2 iptables
  kmod udev procps nfs-common nfs-kernel-server`.split(/\s+/);

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** Leaves `disk`, `vmlinuz` and `initrd.img` in the folder. The disk holds the image that the Dockerfile builds. */
export async function makeMachine(folder) {
  const root = join(folder, 'root');
  await execa('cp', ['-a', await guestSystem(), root]);
  await execa('cp', ['-r', `${here('guest')}/.`, root]);
  copyFileSync(ensureTool('kubelet'), join(root, 'usr/local/bin/kubelet'));
  console.error('Building the image');
  await buildImages(folder, join(root, 'tmp'));
  // Unpacking takes minutes under emulation, and seconds here.
  await runInside(root, ['--net'], 'import-images /tmp/*.tar');
  for (const file of ['vmlinuz', 'initrd.img']) copyFileSync(join(root, file), join(folder, file));
  await execa('mkfs.ext4', ['-q', '-d', root, join(folder, 'disk'), '12G']);
  rmSync(root, { recursive: true });
}

/** The root folder of a Debian with a kernel, a container runtime and an NFS server, made once. */
export async function guestSystem() {
  const digest = createHash('sha256').update(PACKAGES.join()).digest('hex').slice(0, 8);
  const folder = join(CACHE, 'cluster', `${DEBIAN_RELEASE}-${digest}`);
  if (existsSync(folder)) return folder;
  console.error("Installing the node's system");
  const partial = `${folder}.${process.pid}`;
  mkdirSync(join(CACHE, 'cluster'), { recursive: true });
  try {
    await execa('cp', ['-a', await debianSystem(), partial]);
    // Debian starts a service as it installs it, unless this script forbids that.
    writeFileSync(join(partial, 'usr/sbin/policy-rc.d'), '#!/bin/sh\nexit 101\n', { mode: 0o755 });
    const install = `apt-get install --yes --no-install-recommends ${PACKAGES.join(' ')}`;
    await runInside(partial, [], `apt-get update && ${install} && apt-get clean`);
    renameSync(partial, folder);
  } finally {
    rmSync(partial, { recursive: true, force: true });
  }
  return folder;
}

/** No process or mount outlives the script. It has no /sys and a read-only /proc, so it cannot change this kernel. */
function runInside(root, namespaces, script) {
  const env = { DEBIAN_FRONTEND: 'noninteractive', PATH: '/usr/local/bin:/usr/sbin:/usr/bin', LC_ALL: 'C' };
  const enter = 'mount --rbind "$0" "$0" && mount -t proc -o ro proc "$0/proc" && exec chroot "$0" sh -c "$1"';
  const flags = ['--mount', '--pid', '--fork', '--kill-child', ...namespaces];
  return execa('unshare', [...flags, 'sh', '-c', enter, root, script], { env });
}

async function buildImages(folder, archives) {
  const work = join(folder, 'images');
  mkdirSync(work);
  const buildah = await buildahIn(work);
  try {
    await buildah('build', '--tag', 'tfbaton', ...(await makeStandIns(buildah)), here('../..'));
    const pause = await buildah('from', 'scratch');
    await execa('gcc', ['-static', '-o', join(await buildah('mount', pause), 'pause'), here('pause.c')]);
    await buildah('config', '--entrypoint', '["/pause"]', pause);
    await buildah('commit', '--quiet', pause, 'pause');
    for (const name of ['tfbaton', 'pause'])
      await buildah('push', '--quiet', name, `docker-archive:${join(archives, name)}.tar:localhost/${name}:test`);
  } finally {
    await buildah('rm', '--all');
  }
  rmSync(work, { recursive: true });
}
