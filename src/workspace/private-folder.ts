import type { Stats } from 'node:fs';
import { constants, copyFileSync, mkdirSync, rmdirSync, symlinkSync, utimesSync } from 'node:fs';
import { dirname, isAbsolute, join, relative } from 'node:path';
import { once } from '../base/async.ts';
import { onDisk, readLink } from '../base/byte-names.ts';
import { BatonError, isSystemError, messageOf } from '../base/errors.ts';
import { isAbsence, realPath, setMode } from '../base/files.ts';
import { sha256 } from '../base/hash.ts';
import type { Lock, LockRequest } from '../runtime/locks.ts';
import { acquireLock } from '../runtime/locks.ts';
import type { Run } from '../runtime/run.ts';
import { emptyExceptStates, makeOwnFolder } from './own-folders.ts';

/** The folder in which a stack is planned and applied when it is isolated. Its name depends on the stack alone. */
export function privateFolderOf(stack: string, parent: string): string {
  return join(realPath(parent), privateFolderName(stack));
}

export function privateFolderName(stack: string): string {
  return `tfbaton-stack-${stack.replace(/\W+/g, '-').slice(-60)}-${sha256(stack).slice(0, 12)}`;
}

export interface PrivateFolder {
  lock: Lock;
  /** Removes the folder, so that any user can make it again, and then unlocks it. The run's end does so too. */
  release(): void;
}

/** Locks the private folder, and leaves it empty and this user's own. */
export async function takePrivateFolder(
  run: Run,
  folder: string,
  request: Omit<LockRequest, 'holds'>,
): Promise<PrivateFolder> {
  const lock = await acquireLock(run, { ...request, holds: [{ path: folder, mode: 'write' }], empties: true });
  try {
    if (!makeOwnFolder(run, folder)) {
      throw new BatonError(
        'folder-not-ours',
        `${folder} is a link, or belongs to another user, who could change what is applied. Have its owner remove it.`,
      );
    }
    setMode(folder, 0o700);
    emptyExceptStates(folder);
  } catch (cause) {
    lock.release();
    if (!isSystemError(cause)) throw cause;
    const advice = 'Mount a writable volume there, or plan with another --isolate-dir.';
    throw new BatonError('cannot-isolate', `Cannot use the private folder ${folder}: ${messageOf(cause)}. ${advice}`, {
      cause,
    });
  }
  const release = once(() => {
    try {
      if (emptyExceptStates(folder)) rmdirSync(folder);
    } catch (error) {
      if (!isAbsence(error)) run.log.warn(`Cannot remove the private folder ${folder}: ${messageOf(error)}`);
    }
    lock.release();
  });
  run.defer(release);
  return { lock, release };
}

/** Copies a file, a link or a folder's entry. `relocate` gives each path's place in the copy. */
export function copyInput(path: string, stats: Stats, relocate: (path: string) => string): void {
  const copy = relocate(path);
  mkdirSync(onDisk(stats.isDirectory() ? copy : dirname(copy)), { recursive: true });
  if (stats.isSymbolicLink()) {
    const target = readLink(path);
    // An absolute link would lead back into the checkout.
    symlinkSync(onDisk(isAbsolute(target) ? relative(dirname(path), target) || '.' : target), onDisk(copy));
  } else if (stats.isFile()) {
    copyFileSync(onDisk(path), onDisk(copy), constants.COPYFILE_FICLONE);
    utimesSync(onDisk(copy), stats.atime, stats.mtime);
  }
}
