import { mkdirSync, readdirSync, rmdirSync, rmSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { BatonError, errnoOf, isSystemError, messageOf } from '../../base/errors.ts';
import { lstatIfPresent, readTextIfPresent, realPath } from '../../base/files.ts';
import { sha256 } from '../../base/hash.ts';
import { isStateFile } from '../../engine/stack-files.ts';
import type { Host } from '../../runtime/host.ts';
import type { Run } from '../../runtime/run.ts';

/** It lies in the work tree, so it travels with a plan, and a workspace that apply restored is known as ours too. */
export const MARKER = '.tfbaton-checkout';
const LOCK = join('.git', 'tfbaton-user');

/** Whether tfbaton fetched this folder, and will empty it at the next fetch. */
export function isCheckout(folder: string): boolean {
  return readTextIfPresent(join(folder, MARKER)) === markerOf(folder);
}

/** The same for every ref, since `abspath()` would otherwise show a change at each commit. */
export function defaultCheckout(run: Run, repository: string, path: string): string {
  const hash = sha256(`${repository}\0${path}`).slice(0, 12);
  const name = basename(repository, '.git').replace(/\W+/g, '-').slice(0, 40);
  const folder = join(realPath(run.scratch.parent), `tfbaton-source-${name}-${hash}`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  // Anyone can guess this name, and could have made the folder first.
  const found = lstatIfPresent(folder);
  if (found?.isDirectory() && found.uid === run.host.uid) return folder;
  throw new BatonError(
    'checkout-not-ours',
    `${folder} belongs to another user. Name a folder of your own with --checkout-dir.`,
  );
}

/** Makes the folder an empty checkout that the run holds until it closes. Only state files outlast that. */
export function takeCheckout(run: Run, folder: string): void {
  try {
    mkdirSync(folder, { recursive: true });
    if (!isCheckout(folder)) {
      if (readdirSync(folder).some((name) => name !== 'lost+found')) {
        const advice = 'Give --checkout-dir a new or empty folder.';
        throw new BatonError('checkout-not-ours', `${folder} holds files that tfbaton did not fetch. ${advice}`);
      }
      writeFileSync(join(folder, MARKER), markerOf(folder));
    }
    lock(run, folder);
    empty(folder, new Set([MARKER, LOCK, 'lost+found'].map((name) => join(folder, name))));
  } catch (error) {
    if (!isSystemError(error)) throw error;
    const advice = 'Mount a writable volume there, or give another --checkout-dir.';
    throw new BatonError('invalid-source', `Cannot fetch into ${folder}: ${messageOf(error)}. ${advice}`);
  }
}

function markerOf(folder: string): string {
  return `tfbaton fetched a repository into ${folder}, and empties that folder at the next fetch.\n`;
}

function lock(run: Run, folder: string): void {
  const file = join(folder, LOCK);
  mkdirSync(dirname(file), { recursive: true });
  const [host, pid] = readTextIfPresent(file)?.split(' ') ?? [];
  const busy = (): Error =>
    new BatonError('checkout-busy', `Another tfbaton is using ${folder}. Wait for it, or give another --checkout-dir.`);
  if (host === hostname() && isRunning(run.host, Number(pid))) throw busy();
  if (host !== undefined) rmSync(file, { force: true });
  try {
    writeFileSync(file, `${hostname()} ${run.host.pid}`, { flag: 'wx' });
  } catch (error) {
    throw errnoOf(error) === 'EEXIST' ? busy() : error;
  }
  run.defer(() => rmSync(file, { force: true }));
}

function isRunning(host: Host, pid: number): boolean {
  try {
    // A restarted container has the pid of the one that was killed.
    host.kill(pid, 0);
    return pid !== host.pid;
  } catch (error) {
    return errnoOf(error) === 'EPERM';
  }
}

/** Returns whether nothing is left. */
function empty(folder: string, kept: Set<string>): boolean {
  let isEmpty = true;
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (kept.has(path) || isStateFile(entry.name)) isEmpty = false;
    else if (!entry.isDirectory() || entry.name === '.terraform') rmSync(path, { recursive: true });
    else if (empty(path, kept)) rmdirSync(path);
    else isEmpty = false;
  }
  return isEmpty;
}
