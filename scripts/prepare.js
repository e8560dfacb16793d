// Installs the libraries if they are missing or outdated, then builds. It needs nothing but Node and npm.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, realpathSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const manifestIn = (folder) => JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));

function isInstalled([name, version]) {
  const folder = join(root, 'node_modules', name);
  return existsSync(join(folder, 'package.json')) && manifestIn(folder).version === version;
}

if (!Object.entries(manifestIn(root).devDependencies).every(isInstalled)) {
  // During "npm install --global <git URL>", npm's own settings would send the libraries to the wrong place.
  const local = ['--global=false', '--location=project', `--prefix=${root}`, '--dry-run=false'];
  const args = ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund', ...local];
  execFileSync('npm', args, { cwd: root, stdio: ['ignore', 2, 2] });
}
await import('./build.js');

// During that same install, npm links its temporary clone into the global folder, unpacks the package through the link,
// and then deletes the clone. With a real folder in the link's place, the package stays.
const globalCopy = join(process.env.npm_config_global_prefix ?? '', 'lib/node_modules/tfbaton');
if (
  /_cacache\/tmp\/git-clone/.test(root) &&
  existsSync(globalCopy) &&
  realpathSync(globalCopy) === realpathSync(root)
) {
  unlinkSync(globalCopy);
  mkdirSync(globalCopy);
}
