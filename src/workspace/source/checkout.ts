import { mkdirSync, readdirSync, rmdirSync, rmSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { errnoOf, messageOf, unavailable, usage } from '../../base/errors.ts';
import { lstatIfPresent, readTextIfPresent, realPath } from '../../base/files.ts';
import { sha256 } from '../../base/hash.ts';
import { scratchFolder } from '../../runtime/scratch.ts';

/** It lies in the work tree, so it travels with a plan, and a workspace that apply restored is known as ours too. */
export const MARKER = '.tfbaton-checkout';
const LOCK = join('.git', 'tfbaton-user');
/** What the engine names state files. One may be the only copy. */
const STATE = /\.tfstate(\.(d|backup|\d+\.backup))?$/;

/** Whether tfbaton fetched this folder, and will empty it at the next fetch. */
export function isCheckout(folder: string): boolean {
  return readTextIfPresent(join(folder, MARKER)) === markerOf(folder);
}

/** The same for every ref, since `abspath()` would otherwise show a change at each commit. */
export function defaultCheckout(repository: string, path: string): string {
  const hash = sha256(`${repository}\0${path}`).slice(0, 12);
  const name = basename(repository, '.git').replace(/\W+/g, '-').slice(0, 40);
  const folder = join(realPath(dirname(scratchFolder())), `tfbaton-source-${name}-${hash}`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  // Anyone can guess this name, and could have made the folder first.
  const found = lstatIfPresent(folder);
  if (found?.isDirectory() && found.uid === process.getuid?.()) return folder;
  throw usage('checkout-not-ours', `${folder} belongs to another user. Name a folder of your own with --checkout-dir.`);
}

/** Makes the folder an empty checkout that this process holds until it exits. Only state files outlast that. */
export function takeCheckout(folder: string): void {
  try {
    mkdirSync(folder, { recursive: true });
    if (!isCheckout(folder)) {
      if (readdirSync(folder).some((name) => name !== 'lost+found')) {
        const advice = 'Give --checkout-dir a new or empty folder.';
        throw usage('checkout-not-ours', `${folder} holds files that tfbaton did not fetch. ${advice}`);
      }
      writeFileSync(join(folder, MARKER), markerOf(folder));
    }
    lock(folder);
    empty(folder, new Set([MARKER, LOCK, 'lost+found'].map((name) => join(folder, name))));
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).syscall) throw error;
    const advice = 'Mount a writable volume there, or give another --checkout-dir.';
    throw usage('invalid-source', `Cannot fetch into ${folder}: ${messageOf(error)}. ${advice}`);
  }
}

function markerOf(folder: string): string {
  return `tfbaton fetched a repository into ${folder}, and empties that folder at the next fetch.\n`;
}

function lock(folder: string): void {
  const file = join(folder, LOCK);
  mkdirSync(dirname(file), { recursive: true });
  const [host, pid] = readTextIfPresent(file)?.split(' ') ?? [];
  const busy = (): Error =>
    unavailable('checkout-busy', `Another tfbaton is using ${folder}. Wait for it, or give another --checkout-dir.`);
  if (host === hostname() && isRunning(Number(pid))) throw busy();
  if (host !== undefined) rmSync(file, { force: true });
  try {
    writeFileSync(file, `${hostname()} ${process.pid}`, { flag: 'wx' });
  } catch (error) {
    throw errnoOf(error) === 'EEXIST' ? busy() : error;
  }
  process.once('exit', () => rmSync(file, { force: true }));
}

function isRunning(pid: number): boolean {
  try {
    // A restarted container has the pid of the one that was killed.
    return pid !== process.pid && process.kill(pid, 0);
  } catch (error) {
    return errnoOf(error) === 'EPERM';
  }
}

/** Returns whether nothing is left. */
function empty(folder: string, kept: Set<string>): boolean {
  let isEmpty = true;
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (kept.has(path) || STATE.test(entry.name)) isEmpty = false;
    else if (!entry.isDirectory() || entry.name === '.terraform') rmSync(path, { recursive: true });
    else if (empty(path, kept)) rmdirSync(path);
    else isEmpty = false;
  }
  return isEmpty;
}
