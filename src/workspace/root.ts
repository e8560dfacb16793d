import { dirname } from 'node:path';
import { BatonError } from '../base/errors.ts';
import { commonFolder, isWithin, realPath } from '../base/files.ts';
import { findWorkTree } from './git.ts';

/** What travels with a plan that is not isolated. */
export interface Reach {
  /** The folder that the paths of the archive start from. */
  root: string;
  /** The folders in it that travel. Usually that is the root alone. */
  trees: string[];
}

/**
 * The named root, else the git work tree or the stack's folder. `needed` are the local modules and the declared inputs.
 * One that lies beside a repository travels by itself, and nothing else of their common parent does. Outside git that
 * parent is the best guess at a project's folder, unless it is one that holds everything.
 */
export function chooseReach(
  named: string | undefined,
  dir: string,
  needed: readonly string[],
  home: string | undefined,
): Reach {
  if (named !== undefined) {
    const root = realPath(named);
    const outside = [dir, ...needed].find((folder) => !isWithin(root, folder));
    if (outside)
      throw new BatonError(
        'invalid-root',
        `--root ${root} does not contain ${outside}, which the stack needs. Widen it.`,
      );
    return { root, trees: [root] };
  }
  const repository = findWorkTree(dir)?.root;
  const root = commonFolder(repository ?? dir, ...needed);
  const holdsEverything =
    dirname(root) === dirname(dirname(root)) || (home !== undefined && isWithin(root, realPath(home)));
  if (!repository && !holdsEverything) return { root, trees: [root] };
  return { root, trees: outermost([repository ?? dir, ...needed]) };
}

/** The paths that lie in none of the others, in their order. */
export function outermost(paths: readonly string[]): string[] {
  const all = new Set(paths);
  const isCovered = (path: string): boolean =>
    path !== dirname(path) && (all.has(dirname(path)) || isCovered(dirname(path)));
  return [...all].filter((path) => !isCovered(path));
}
