import { createHash } from 'node:crypto';
import {
  chmodSync,
  closeSync,
  linkSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readlinkSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { BatonError, errnoOf } from '../base/errors.ts';
import { lstatIfPresent, randomId, readRange } from '../base/files.ts';
import { STAGING_PREFIX } from './rules.ts';

/**
 * Holds new files out of sight until all are ready. Each existing folder that gains something gets a hidden folder of
 * its own, so the final moves never cross a mount.
 */
export class Staging {
  private readonly areas = new Map<string, string>();

  /** Where to write `name`, which is to appear in the existing `folder`. */
  pathFor(folder: string, name: string): string {
    let area = this.areas.get(folder);
    if (area === undefined) {
      area = join(folder, STAGING_PREFIX + randomId());
      mkdirSync(area);
      this.areas.set(folder, area);
    }
    return join(area, name);
  }

  /** Moves everything into place without overwriting. Another runner may be restoring the same files just now. */
  publish(): void {
    for (const [folder, area] of this.areas) merge(area, folder);
  }

  discard(): void {
    for (const area of this.areas.values()) rmSync(area, { recursive: true, force: true });
  }
}

function merge(from: string, to: string): void {
  for (const name of readdirSync(from)) {
    const [source, target] = [join(from, name), join(to, name)];
    if (place(source, target)) continue;
    if (lstatSync(source).isDirectory() && lstatSync(target).isDirectory()) merge(source, target);
    else if (!alike(source, target)) {
      throw new BatonError(
        'workspace-changed',
        `${target} appeared, with other contents, while the workspace was being restored.`,
      );
    }
  }
}

/** Gives the source its final name, and returns false if that name is taken. */
function place(source: string, target: string): boolean {
  const stats = lstatSync(source);
  try {
    if (stats.isSymbolicLink()) symlinkSync(readlinkSync(source), target);
    else if (!stats.isFile() || !hardLink(source, target)) {
      // A copy would be exclusive where this is not quite, but a racing runner could catch it half-written.
      if (lstatIfPresent(target)) return false;
      renameSync(source, target);
    }
    return true;
  } catch (error) {
    if (errnoOf(error) === 'EEXIST' || errnoOf(error) === 'ENOTEMPTY') return false;
    throw error;
  }
}

/** Returns false on a volume that has no hard links. */
function hardLink(source: string, target: string): boolean {
  try {
    linkSync(source, target);
    return true;
  } catch (error) {
    if (errnoOf(error) === 'EEXIST') throw error;
    return false;
  }
}

function alike(first: string, second: string): boolean {
  const [a, b] = [lstatSync(first), lstatSync(second)];
  if (a.isSymbolicLink() && b.isSymbolicLink()) return readlinkSync(first) === readlinkSync(second);
  return a.isFile() && b.isFile() && a.size === b.size && hashOf(first) === hashOf(second);
}

function hashOf(file: string): string {
  const hash = createHash('sha256');
  eachPiece(file, Number.POSITIVE_INFINITY, (piece) => hash.update(piece));
  return hash.digest('hex');
}

/** Copies a file or a link that is about to be replaced. */
export function keepCopy(from: string, to: string): void {
  mkdirSync(dirname(to), { recursive: true });
  const stats = lstatSync(from);
  if (stats.isSymbolicLink()) symlinkSync(readlinkSync(from), to);
  else copyStart(from, to, stats.size, stats.mode & 0o777);
}

/** Node's own copy calls fail on a volume that refuses chmod. */
export function copyStart(from: string, to: string, length: number, mode = 0o600): void {
  const fd = openSync(to, 'wx', mode);
  try {
    eachPiece(from, length, (piece) => writeFileSync(fd, piece));
  } finally {
    closeSync(fd);
  }
}

function eachPiece(file: string, maxBytes: number, take: (piece: Buffer) => void): void {
  const fd = openSync(file, 'r');
  try {
    for (const piece of readRange(fd, 0, maxBytes)) take(piece);
  } finally {
    closeSync(fd);
  }
}

/** Some volumes refuse chmod, as does a file that another uid owns. */
export function setMode(path: string, mode: number): void {
  try {
    chmodSync(path, mode & 0o777);
  } catch (error) {
    if (!['EPERM', 'ENOTSUP', 'ENOSYS', 'EROFS'].includes(errnoOf(error) ?? '')) throw error;
  }
}
