// Unpacks a Debian package into a folder, for a program that conda-forge lacks. It needs no root, and installs nothing.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export function installDebianProgram(name, prefix) {
  const work = join(prefix, 'apt');
  rmSync(prefix, { recursive: true, force: true });
  mkdirSync(join(work, 'lists', 'partial'), { recursive: true });
  const run = (program, ...args) => execFileSync(program, args, { cwd: work, stdio: 'pipe' });
  const own = ['-o', `Dir::State::Lists=${join(work, 'lists')}`, '-o', `Dir::Cache=${work}`];
  try {
    run('apt-get', ...own, 'update');
    run('apt-get', ...own, 'download', name);
    run(
      'dpkg-deb',
      '--extract',
      readdirSync(work).find((file) => file.endsWith('.deb')),
      prefix,
    );
  } catch (error) {
    throw new Error(`${name} is missing, and apt-get could not fetch it. Put it on PATH.\n${error.message}`);
  } finally {
    rmSync(work, { recursive: true, force: true });
  }
  symlinkSync('usr/bin', join(prefix, 'bin'));
  writeFileSync(join(prefix, 'complete'), '');
}
