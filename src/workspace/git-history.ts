import { readFileSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { decodeName, hasRawBytes } from '../base/byte-names.ts';
import { findProgram, isWithin, readTextIfPresent, statIfPresent } from '../base/files.ts';
import type { Run } from '../runtime/run.ts';
import type { WorkTree } from './git.ts';
import { findWorkTree } from './git.ts';
import type { Inputs } from './inputs/inputs.ts';
import { inputTest } from './inputs/inputs.ts';
import { CHECKOUT_MARKER } from './own-folders.ts';
import { outermost } from './root.ts';
import type { Git } from './run-git.ts';
import { gitIn } from './run-git.ts';

/** Above this many paths, git is asked about the whole work tree, since a command line is limited. */
const MOST_PATHSPECS = 2000;

/** Reads git's own file. A detached head has no branch. */
export function currentBranch({ gitDir }: WorkTree): string | undefined {
  const branch = /^ref: refs\/heads\/(.+)/.exec(readTextIfPresent(join(gitDir, 'HEAD')) ?? '')?.[1];
  // A repository that keeps its refs in a reftable has this stand-in there.
  return branch === '.invalid' ? undefined : branch;
}

/** Git for questions: it takes no lock and writes no index. Gives undefined where git is missing. */
export function readOnlyGit(run: Run, { root, gitDir }: WorkTree): Git | undefined {
  if (!findProgram('git', run.env.PATH, run.cwd)) return undefined;
  const env = { GIT_OPTIONAL_LOCKS: '0', GIT_LITERAL_PATHSPECS: '1', GIT_NO_LAZY_FETCH: '1' };
  return gitIn(run, root, gitDir, { config: [], env });
}

/**
 * The inputs that differ from `HEAD`, each with git's two status letters: `??` for an untracked one, and `!!` for an
 * ignored one. Git looks at the inputs alone. Gives undefined where it cannot say.
 */
export async function uncommittedInputs(
  run: Run,
  inputs: Inputs,
  { ignored = false } = {},
): Promise<Map<string, string> | undefined> {
  const tree = findWorkTree(inputs.dir);
  const git = tree && readOnlyGit(run, tree);
  if (!tree || !git) return undefined;
  const starts = outermost(inputs.starts.filter((path) => isWithin(tree.root, path)));
  const pathspecs =
    starts.length > MOST_PATHSPECS || starts.some(hasRawBytes)
      ? []
      : starts.map((path) => relative(tree.root, path) || '.');
  const flags = [
    '--porcelain',
    '-z',
    '--no-renames',
    '--untracked-files=all',
    `--ignored=${ignored ? 'traditional' : 'no'}`,
  ];
  const { ok, outputFile } = await git('status', ...flags, '--', ...pathspecs);
  if (!ok) return undefined;
  const isAmongInputs = inputTest(inputs.starts, inputs.nested);
  const changes = new Map<string, string>();
  for (const line of readFileSync(outputFile, 'latin1').split('\0').slice(0, -1)) {
    const [status, path] = [line.slice(0, 2), join(tree.root, decodeName(Buffer.from(line.slice(3), 'latin1')))];
    const counts = status.includes('D')
      ? isAmongInputs(path)
      : inputs.files.has(path) && basename(path) !== CHECKOUT_MARKER;
    if (counts) changes.set(path, status);
  }
  return changes;
}

/** Whether `HEAD` is known not to descend from any of the commits. A shallow clone cannot know. */
export async function lacksCommits(run: Run, tree: WorkTree, commits: string[]): Promise<boolean> {
  const git = readOnlyGit(run, tree);
  if (!git || statIfPresent(join(tree.commonDir, 'shallow'))) return false;
  // They come from the store, and must not become options.
  const hashes = commits.filter((commit) => /^[0-9a-f]{7,64}$/.test(commit));
  for (const commit of hashes) if ((await git('merge-base', '--is-ancestor', commit, 'HEAD')).ok) return false;
  return hashes.length > 0;
}
