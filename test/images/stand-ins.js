import {
  copyFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { CACHE, ensureTool, onPath } from '../../scripts/tools.js';

export const [, DEBIAN_RELEASE] = /debian:(\w+)/.exec(
  readFileSync(new URL('../../Dockerfile', import.meta.url), 'utf8'),
);

/** Makes the base images from local parts, with files where the published ones have them. Returns the build's flags. */
export async function makeStandIns(buildah) {
  const make = async (name, from, fill) => {
    const container = await buildah('from', '--pull-never', from);
    await fill(await buildah('mount', container));
    await buildah('commit', '--quiet', '--rm', container, `stand-in-${name}`);
    return `localhost/stand-in-${name}`;
  };
  const holding = (tool, path) => make(tool, 'scratch', (root) => place(ensureTool(tool), join(root, path)));
  const system = await debianSystem();
  const debian = await make('debian', 'scratch', (root) => execa('cp', ['-a', `${system}/.`, root]));
  const images = {
    DEBIAN_IMAGE: debian,
    NODE_IMAGE: await make('node', debian, addNode),
    OPENTOFU_IMAGE: await holding('tofu', 'usr/local/bin/tofu'),
    TERRAFORM_IMAGE: await holding('terraform', 'bin/terraform'),
    KUBECTL_IMAGE: await holding('kubectl', 'bin/kubectl'),
  };
  return ['--pull-never', ...Object.entries(images).map((pair) => `--build-arg=${pair.join('=')}`)];
}

/** The root folder of a minimal Debian, made once. */
export async function debianSystem() {
  const folder = join(CACHE, 'images', DEBIAN_RELEASE);
  if (existsSync(folder)) return folder;
  const partial = `${folder}.${process.pid}`;
  mkdirSync(partial, { recursive: true });
  await execa('debootstrap', ['--variant=minbase', DEBIAN_RELEASE, partial]);
  for (const unused of ['var/cache/apt/archives', 'usr/share/locale', 'usr/share/doc'])
    rmSync(join(partial, unused), { recursive: true });
  renameSync(partial, folder);
  return folder;
}

/** This machine's Node and npm, reaching the registry as they do here. */
async function addNode(root) {
  const local = join(root, 'usr/local');
  place(process.execPath, join(local, 'bin/node'));
  cpSync(join(realpathSync(onPath('npm')), '../..'), join(local, 'lib/node_modules/npm'), { recursive: true });
  symlinkSync('../lib/node_modules/npm/bin/npm-cli.js', join(local, 'bin/npm'));
  writeFileSync(join(local, 'LICENSE'), "A stand-in for Node's licence\n");
  const settings = [`registry=${(await execa('npm', ['config', 'get', 'registry'])).stdout}`, 'update-notifier=false'];
  if (process.env.NODE_EXTRA_CA_CERTS) {
    place(process.env.NODE_EXTRA_CA_CERTS, join(local, 'etc/ca.pem'));
    settings.push('cafile=/usr/local/etc/ca.pem');
  }
  writeFileSync(join(local, 'etc/npmrc'), settings.join('\n'));
}

function place(file, target) {
  mkdirSync(dirname(target), { recursive: true });
  copyFileSync(file, target);
}
