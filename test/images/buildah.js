import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';

/** Returns the function that runs buildah on a new image store in a folder. It needs no daemon. */
export async function buildahIn(folder) {
  // vfs works anywhere, but copies the whole image at every step.
  const driver = (await hasOverlay(folder))
    ? ['--storage-driver=overlay', '--storage-opt=overlay.skip_mount_home=true']
    : ['--storage-driver=vfs'];
  const store = [...driver, '--root', join(folder, 'store'), '--runroot', join(folder, 'run')];
  return async (...args) =>
    (await execa('buildah', [...store, ...args], { env: { BUILDAH_ISOLATION: 'chroot' } })).stdout;
}

async function hasOverlay(folder) {
  for (const name of ['lower', 'upper', 'work']) mkdirSync(join(folder, name));
  const mount = 'mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work probe lower'.split(' ');
  return !(await execa('unshare', ['--mount', ...mount], { cwd: folder, reject: false })).failed;
}
