import {
  closeSync,
  linkSync,
  lstatSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { onDisk, readLink, readNames } from '../base/byte-names.ts';
import { BatonError, errnoOf } from '../base/errors.ts';
import { lstatIfPresent, randomId, readRange } from '../base/files.ts';
import { sha256OfFile } from '../base/hash.ts';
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
      mkdirSync(onDisk(area));
      this.areas.set(folder, area);
    }
    return join(area, name);
  }

  /** Moves everything into place without overwriting. Another runner may be restoring the same files just now. */
  publish(): void {
    for (const [folder, area] of this.areas) merge(area, folder);
  }

  discard(): void {
    for (const area of this.areas.values()) rmSync(onDisk(area), { recursive: true, force: true });
  }
}

function merge(from: string, to: string): void {
  for (const name of readNames(from)) {
    const [source, target] = [join(from, name), join(to, name)];
    if (place(source, target)) continue;
    if (lstatSync(onDisk(source)).isDirectory() && lstatSync(onDisk(target)).isDirectory()) merge(source, target);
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
  const stats = lstatSync(onDisk(source));
  try {
    if (stats.isSymbolicLink()) symlinkSync(onDisk(readLink(source)), onDisk(target));
    else if (!stats.isFile() || !hardLink(source, target)) {
      // A copy would be exclusive where this is not quite, but a racing runner could catch it half-written.
      if (lstatIfPresent(target)) return false;
      renameSync(onDisk(source), onDisk(target));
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
    linkSync(onDisk(source), onDisk(target));
    return true;
  } catch (error) {
    if (errnoOf(error) === 'EEXIST') throw error;
    return false;
  }
}

function alike(first: string, second: string): boolean {
  const [a, b] = [lstatSync(onDisk(first)), lstatSync(onDisk(second))];
  if (a.isSymbolicLink() && b.isSymbolicLink()) return readLink(first) === readLink(second);
  return a.isFile() && b.isFile() && a.size === b.size && sha256OfFile(first) === sha256OfFile(second);
}

/** Copies a file or a link that is about to be replaced. */
export function keepCopy(from: string, to: string): void {
  mkdirSync(onDisk(dirname(to)), { recursive: true });
  const stats = lstatSync(onDisk(from));
  if (stats.isSymbolicLink()) symlinkSync(onDisk(readLink(from)), onDisk(to));
  else copyStart(from, to, stats.size, stats.mode & 0o777);
}

/** Node's own copy calls fail on a volume that refuses chmod. */
export function copyStart(from: string, to: string, length: number, mode = 0o600): void {
  const source = openSync(onDisk(from), 'r');
  let copy: number | undefined;
  try {
    copy = openSync(onDisk(to), 'wx', mode);
    for (const piece of readRange(source, 0, length)) writeFileSync(copy, piece);
  } finally {
    closeSync(source);
    if (copy !== undefined) closeSync(copy);
  }
}
