import type { Stats } from 'node:fs';
import { constants } from 'node:fs';
import { basename, dirname, isAbsolute, relative } from 'node:path';
import { readLink } from '../../base/byte-names.ts';
import { hasAccess, isAbsence, isWithin, stampOf } from '../../base/files.ts';
import { sha256, sha256OfFile } from '../../base/hash.ts';
import { CHECKOUT_MARKER } from '../own-folders.ts';
import { unreadable } from '../scan.ts';
import type { InputFile, Inputs } from './inputs.ts';
import { isInTrees } from './inputs.ts';

/** Hashes files, each once for as long as it does not change. */
export class FileHasher {
  private readonly known = new Map<string, string>();

  /** The hash that the file had with these stats, if it was taken then. */
  remembered(path: string, stats: Stats): string | undefined {
    return this.known.get(`${path} ${stampOf(stats)}`);
  }

  /** A link's hash is that of where it leads, so that an absolute link has the same one in every clone. */
  hash(path: string, stats: Stats, root = '/'): string {
    if (stats.isSymbolicLink()) {
      const target = readLink(path);
      return `link ${isAbsolute(target) && isWithin(root, target) ? relative(dirname(path), target) : target}`;
    }
    const key = `${path} ${stampOf(stats)}`;
    const hash = this.known.get(key) ?? hashIfPresent(path);
    this.known.set(key, hash);
    return hash;
  }
}

/**
 * The SHA-256 of a stack's inputs. It depends on their paths from the stack's folder and on their contents alone, so it
 * is the same in every clone. Modes, times and empty folders do not count.
 */
export function digestInputs(inputs: Inputs, hasher: Pick<FileHasher, 'hash'> = new FileHasher()): string {
  // Such a file's path is the machine's, and says nothing about the stack.
  const elsewhere = [...inputs.elsewhere].map(([path, { stats }]) => hasher.hash(path, stats));
  const declared = inputs.declaration === undefined ? [] : [inputs.declaration];
  return sha256([digestBelow(inputs, '/', inputs.dir, hasher), ...elsewhere, ...declared].join('\n'));
}

/** The digest of the inputs at or below a path, with their names taken from `base`. */
export function digestBelow(inputs: Inputs, start: string, base: string, hasher: Pick<FileHasher, 'hash'>): string {
  const counts = ([path, { stats }]: [string, InputFile]): boolean =>
    isWithin(start, path) &&
    !stats.isDirectory() &&
    basename(path) !== CHECKOUT_MARKER &&
    (isInTrees(inputs, path) || hasAccess(path, constants.R_OK));
  const lines = [...inputs.files]
    .filter(counts)
    .map(([path, { stats }]) => JSON.stringify([relative(base, path), hasher.hash(path, stats, inputs.root)]));
  return sha256(lines.sort().join('\n'));
}

function hashIfPresent(path: string): string {
  try {
    return sha256OfFile(path);
  } catch (error) {
    if (isAbsence(error)) return 'gone';
    throw unreadable(path, error);
  }
}
