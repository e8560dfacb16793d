import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { isAbsolute, join, normalize } from 'node:path';
import { type BatonError, unavailable, usage } from '../../base/errors.ts';
import { isWithin, realPath, statIfPresent } from '../../base/files.ts';
import { log } from '../../cli/terminal/terminal.ts';
import { homeFolder } from '../../runtime/identity.ts';
import { scratchFolder } from '../../runtime/scratch.ts';
import { loadConfig } from '../../settings/config.ts';
import { resolveSettings, type Settings } from '../../settings/settings.ts';
import { parseLocation } from '../../store/location.ts';
import { accessTo } from './access.ts';
import { defaultCheckout, MARKER, takeCheckout } from './checkout.ts';
import { readCredentials } from './credentials.ts';
import { type Git, type GitResult, gitIn } from './git.ts';
import { parseRemote, type Remote } from './remote.ts';

const NO_SUCH_REF = /couldn't find remote ref|not our ref|unadvertised object|no such remote ref/i;

/** Fetches one commit of a repository, and returns the stack's folder in it. */
export async function fetchStack(url: string, operand: string, settings: Settings): Promise<string> {
  const remote = parseRemote(url);
  const path = normalize(`${operand}/`).slice(0, -1);
  const outside = usage('invalid-source', `With --git-url, ${operand} must be a relative path inside the repository.`);
  if (isAbsolute(operand) || path.split('/')[0] === '..') throw outside;
  const access = accessTo(remote, readCredentials(settings));
  const root = settings.checkoutDir ? realPath(settings.checkoutDir) : defaultCheckout(remote.shown, path);
  try {
    const git = gitIn(root, access);
    checkNothingIsLost(root, settings);
    takeCheckout(root);
    await log.section('Fetch', () => checkOut(git, root, remote, settings));
  } finally {
    // The engine and hooks run as the same user, and have no business with the key.
    for (const file of access.files) rmSync(file, { force: true });
  }
  const dir = realPath(join(root, path));
  if (!isWithin(root, dir)) throw outside;
  if (!statIfPresent(dir)?.isDirectory()) {
    const absence = `${remote.shown} has no folder ${path} at ${settings.gitRef ?? 'HEAD'}`;
    throw usage('no-configuration', `${absence}. Correct the path or --git-ref.`);
  }
  // The stack's own config may name a store beside itself.
  if (settings.store === undefined)
    checkNothingIsLost(root, resolveSettings(settings.given, await loadConfig(dir, settings.config)));
  return dir;
}

function checkNothingIsLost(root: string, settings: Settings): void {
  const store = settings.store === undefined ? undefined : parseLocation(settings.store);
  const folders = {
    'the store': store?.kind === 'directory' ? store.path : undefined,
    'the home folder': homeFolder(),
    'the temporary folder': scratchFolder(),
  };
  for (const [what, folder] of Object.entries(folders)) {
    if (folder && isWithin(root, realPath(folder)))
      throw usage('invalid-source', `Each fetch empties ${root}, which holds ${what}. Move that, or --checkout-dir.`);
  }
}

async function checkOut(git: Git, root: string, remote: Remote, settings: Settings): Promise<void> {
  const ref = settings.gitRef ?? 'HEAD';
  const must = async (...args: string[]): Promise<string> => {
    const result = await git(...args);
    if (!result.ok) throw failure(result, remote);
    return result.output;
  };
  log.info(`Fetching ${ref} of ${remote.shown} into ${root}`);
  await must('init', '--quiet', '--template=');
  mkdirSync(join(root, '.git', 'info'));
  writeFileSync(join(root, '.git', 'info', 'exclude'), `/${MARKER}\n`);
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
    throw usage('no-such-git-ref', `${remote.shown} has no branch, tag or commit ${ref}. Correct --git-ref.`);
  const commit = found.output;

  await must('checkout', '--quiet', '--force', '--detach', commit);
  if (settings.gitSubmodules) await must('submodule', 'update', '--quiet', '--init', '--recursive', '--depth=1');
  if (remote.url !== remote.shown) await must('config', 'remote.origin.url', remote.shown);
  log.info(`Fetched the commit ${commit}`, { commit });
}

function failure(result: GitResult, remote: Remote): BatonError {
  result.showErrors();
  const advice = /Host key verification failed/.test(result.errors)
    ? "Give the server's host key with --git-known-hosts, or as known_hosts in --git-secret-dir."
    : /No user exists for uid/.test(result.errors)
      ? "ssh needs a passwd entry for this uid. Add one, or use tfbaton's image, or HTTPS."
      : 'Check the address, and the credentials in --git-secret-dir, --git-token-file or --git-ssh-key.';
  return unavailable('git-failed', `Cannot fetch ${remote.shown}; git's output above says why. ${advice}`);
}
