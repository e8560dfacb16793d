import { mkdirSync, readFileSync, readlinkSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { filesIn, lstatIfPresent, statIfPresent } from '../../base/files.ts';
import { temporaryFolderOf } from '../../runtime/scratch.ts';
import type { Pod } from './pod.ts';

/**
 * Puts the mounted keys and SSH config where `~/.ssh` leads. ssh refuses them as they are mounted, readable by the
 * group, and the link keeps the copies off the shared volume.
 */
export function installSshKeys({ env, root }: Pod): void {
  const mounted = env.TFO_SSH;
  if (!mounted) return;
  const names = filesIn(mounted).filter((name) => statIfPresent(join(mounted, name))?.isFile());
  if (names.length === 0) return;
  const link = join(root, '.ssh');
  if (!lstatIfPresent(link)) symlinkSync(join(temporaryFolderOf(env, root), '.ssh'), link);
  const folder = lstatIfPresent(link)?.isSymbolicLink() ? resolve(root, readlinkSync(link)) : link;
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  for (const name of names) {
    rmSync(join(folder, name), { force: true });
    writeFileSync(join(folder, name), readFileSync(join(mounted, name)), { mode: 0o600 });
  }
}
