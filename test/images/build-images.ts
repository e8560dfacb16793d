import { mkdirSync, mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onPath } from '../../scripts/tools.js';
import { buildahIn } from './buildah.js';
import { makeStandIns } from './stand-ins.js';

/** The builds that the manual gives, in order: a tag, a Dockerfile's folder, and further flags. */
const BUILDS = [
  ['opentofu', '.'],
  ['base', '.', '--target=base'],
  ['terraform', 'images/terraform'],
  ['terraform-operator', 'images/terraform-operator'],
  ['argocd', 'images/argocd'],
];

/** Builds the real Dockerfiles, and gives the tests each image's root folder and configuration. */
export default async function setup(project) {
  if (process.getuid() !== 0 || !onPath('buildah') || !onPath('debootstrap'))
    throw new Error("The image tests run as root, and need Debian's buildah and debootstrap.");
  const folder = mkdtempSync(join(tmpdir(), 'baton-images-'));
  const buildah = await buildahIn(folder);
  const remove = async () => {
    await buildah('rm', '--all');
    await rm(folder, { recursive: true, force: true });
  };
  const inProject = (path) => join(project.config.root, path);
  try {
    console.error('Making stand-ins for the base images');
    const bases = await makeStandIns(buildah);
    const images = {};
    for (const [tag, context, ...flags] of BUILDS) {
      console.error(`Building tfbaton:${tag}`);
      const name = `tfbaton:${tag}`;
      await buildah('build', '--layers', '--tag', name, ...bases, ...flags, inProject(context));
      const { config, rootfs } = JSON.parse(await buildah('inspect', '--type=image', name)).OCIv1;
      const root = await buildah('mount', await buildah('from', '--pull-never', name));
      // A container runtime makes its mount points before the root becomes read-only.
      for (const path of ['store', 'secret', 'run/secrets/kubernetes.io/serviceaccount'])
        mkdirSync(join(root, path), { recursive: true });
      images[tag] = { root, config, layers: rootfs.diff_ids.length };
    }
    project.provide('images', images);
  } catch (error) {
    await remove();
    throw error;
  }
  return remove;
}
