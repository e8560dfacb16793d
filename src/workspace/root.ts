import { dirname } from 'node:path';
import { BatonError } from '../base/errors.ts';
import { isWithin, realPath } from '../base/files.ts';
import { findWorkTree } from './git.ts';

/** The folder that travels: the named one, else the git work tree or the stack, widened to hold the local modules. */
export function chooseRoot(named: string | undefined, dir: string, localModules: readonly string[]): string {
  if (named !== undefined) {
    const root = realPath(named);
    const outside = [dir, ...localModules].find((folder) => !isWithin(root, folder));
    if (outside)
      throw new BatonError(
        'invalid-root',
        `--root ${root} does not contain ${outside}, which the stack needs. Widen it.`,
      );
    return root;
  }
  let root = findWorkTree(dir)?.root ?? dir;
  while (localModules.some((folder) => !isWithin(root, folder))) root = dirname(root);
  return root;
}
