import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { isAbsolute, join, normalize } from 'node:path';
import { BatonError } from '../../base/errors.ts';
import { isWithin, realPath, statIfPresent } from '../../base/files.ts';
import { homeFolder } from '../../runtime/identity.ts';
import type { Run } from '../../runtime/run.ts';
import { storeFolderOf } from '../../store/location.ts';
import { CHECKOUT_MARKER } from '../own-folders.ts';
import type { Git, GitResult } from '../run-git.ts';
import { gitIn } from '../run-git.ts';
import { accessTo } from './access.ts';
import { defaultCheckout, takeCheckout } from './checkout.ts';
import type { CredentialOptions } from './credentials.ts';
import { readCredentials } from './credentials.ts';
import { parseRemote, type Remote } from './remote.ts';

const NO_SUCH_REF = /couldn't find remote ref|not our ref|unadvertised object|no such remote ref/i;

export interface FetchOptions extends CredentialOptions {
  gitRef: string | undefined;
  gitSubmodules: boolean;
  checkoutDir: string | undefined;
  store: string | undefined;
  lockTimeout: number;
  isolate: boolean;
}

/** Fetches one commit of a repository, and returns the checkout and the stack's folder in it. */
export async function fetchStack(
  run: Run,
  url: string,
  operand: string,
  options: FetchOptions,
): Promise<{ root: string; dir: string }> {
  const remote = parseRemote(url, run.cwd);
  const path = pathInSource(operand, '--git-url');
  const access = accessTo(run, remote, readCredentials(run, options));
  const root = checkoutFor(run, remote, path, options);
  try {
    const git = gitIn(run, root, join(root, '.git'), access);
    checkNothingIsLost(run, root, options.store);
    await takeCheckout(run, root, options);
    await run.section('Fetch', () => checkOut(run, git, root, remote, options));
  } finally {
    // The engine and hooks run as the same user, and have no business with the key.
    for (const file of access.files) rmSync(file, { force: true });
  }
  const absence = `${remote.shown} has no folder ${path} at ${options.gitRef ?? 'HEAD'}. Correct the path or --git-ref.`;
  return { root, dir: folderInSource(root, path, '--git-url', absence) };
}

/** The stack's folder as a clean path from the top of what `flag` fetches. */
export function pathInSource(operand: string, flag: string): string {
  const path = normalize(`${operand}/`).slice(0, -1);
  if (isAbsolute(operand) || path.split('/')[0] === '..') throw outsideSource(operand, flag);
  return path;
}

/** That folder once it is fetched. `absence` is the message for when there is none. */
export function folderInSource(root: string, path: string, flag: string, absence: string): string {
  const dir = realPath(join(root, path));
  if (!isWithin(root, dir)) throw outsideSource(path, flag);
  if (statIfPresent(dir)?.isDirectory()) return dir;
  throw new BatonError('no-configuration', absence);
}

function outsideSource(path: string, flag: string): BatonError {
  return new BatonError('invalid-source', `With ${flag}, ${path} must be a relative path inside the repository.`);
}

function checkoutFor(run: Run, remote: Remote, path: string, { checkoutDir, isolate }: FetchOptions): string {
  if (checkoutDir) return realPath(checkoutDir);
  // An isolated plan is made in a copy, so its checkout need neither last nor have a stable path.
  return isolate ? realPath(run.scratch.file('checkout')) : defaultCheckout(run, remote.shown, path);
}

/** Refuses a checkout whose emptying would remove something of value. */
export function checkNothingIsLost(run: Run, root: string, store: string | undefined): void {
  const folders = {
    'the store': store && storeFolderOf(run, store),
    'the home folder': homeFolder(run.env),
    'the temporary folder': run.scratch.folder,
  };
  for (const [what, folder] of Object.entries(folders)) {
    if (folder && isWithin(root, realPath(folder)))
      throw new BatonError(
        'invalid-source',
        `Each fetch empties ${root}, which holds ${what}. Move that, or --checkout-dir.`,
      );
  }
}

async function checkOut({ log }: Run, git: Git, root: string, remote: Remote, options: FetchOptions): Promise<void> {
  const ref = options.gitRef ?? 'HEAD';
  const must = async (...args: string[]): Promise<string> => {
    const result = await git(...args);
    if (!result.ok) throw failure(result, remote);
    return result.output;
  };
  log.info(`Fetching ${ref} of ${remote.shown} into ${root}`);
  await must('init', '--quiet', '--template=');
  mkdirSync(join(root, '.git', 'info'));
  writeFileSync(join(root, '.git', 'info', 'exclude'), `/${CHECKOUT_MARKER}\n`);
  await must('config', 'remote.origin.url', remote.url);

  const fetch = ['fetch', '--quiet', '--no-tags', '--no-recurse-submodules'];
  const shallow = await git(...fetch, '--depth=1', 'origin', ref);
  if (!shallow.ok && !NO_SUCH_REF.test(shallow.errors)) throw failure(shallow, remote);
  // No server looks up an abbreviated commit, and some hand out none by its hash. Only the history has those.
  if (!shallow.ok && /^[0-9a-f]{7,40}$/i.test(ref)) {
    log.info(`The server does not offer ${ref} alone, so all branches and tags are fetched`);
    await must(...fetch, 'origin', '+refs/heads/*:refs/remotes/origin/*', '+refs/tags/*:refs/tags/*');
  }
  const found = await git('rev-parse', '--quiet', '--verify', `${shallow.ok ? 'FETCH_HEAD' : ref}^{commit}`);
  if (!found.ok)
    throw new BatonError('no-such-git-ref', `${remote.shown} has no branch, tag or commit ${ref}. Correct --git-ref.`);
  const commit = found.output;

  await must('checkout', '--quiet', '--force', '--detach', commit);
  if (options.gitSubmodules) await must('submodule', 'update', '--quiet', '--init', '--recursive', '--depth=1');
  if (remote.url !== remote.shown) await must('config', 'remote.origin.url', remote.shown);
  log.info({ commit }, `Fetched the commit ${commit}`);
}

function failure(result: GitResult, remote: Remote): BatonError {
  result.showErrors();
  const advice = /Host key verification failed/.test(result.errors)
    ? "Give the server's host key with --git-known-hosts, or as known_hosts in --git-secret-dir."
    : /No user exists for uid/.test(result.errors)
      ? "ssh needs a passwd entry for this uid. Add one, or use tfbaton's image, or HTTPS."
      : 'Check the address, and the credentials in --git-secret-dir, --git-token-file or --git-ssh-key.';
  return new BatonError('git-failed', `Cannot fetch ${remote.shown}; git's output above says why. ${advice}`);
}
