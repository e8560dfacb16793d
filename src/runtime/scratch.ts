import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { unavailable } from '../base/errors.ts';

let folder: string | undefined;
let serial = 0;

/** This process's private folder for plan files and child output. It is removed at exit. */
export function scratchFolder(): string {
  if (folder) return folder;
  // A pod with a read-only root may have no writable /tmp, but it always has /dev/shm.
  const candidates = [...new Set([resolve(tmpdir()), '/var/tmp', '/dev/shm'])];
  for (const parent of candidates) {
    try {
      const made = mkdtempSync(join(parent, 'tfbaton-'));
      process.once('exit', () => remove(made));
      folder = made;
      return made;
    } catch {
      // The next candidate may do.
    }
  }
  throw unavailable(
    'no-temporary-folder',
    `Cannot write to ${candidates.join(', ')}. Set TMPDIR to a writable folder.`,
  );
}

function remove(path: string): void {
  try {
    rmSync(path, { recursive: true, force: true });
  } catch {
    // A hook may have left something that cannot be removed. That must not change the exit status.
  }
}

/** Tries a write, since the free space that a volume reports takes no account of quotas or of root's reserve. */
export function scratchHasRoom(): boolean {
  const probe = scratchFile('probe');
  try {
    writeFileSync(probe, Buffer.alloc(1 << 14));
    return true;
  } catch {
    return false;
  } finally {
    remove(probe);
  }
}

/** The engine ignores a failure to write its output, so on a full volume that output is cut short without a word. */
export function requireScratchRoom(): void {
  if (scratchHasRoom()) return;
  throw unavailable(
    'no-temporary-space',
    `${dirname(scratchFolder())} is full, and the engine's output passes through it. Free some space, or set TMPDIR.`,
  );
}

/** A path in the scratch folder that no other call returns. */
export function scratchFile(name: string): string {
  return join(scratchFolder(), `${serial++}-${name}`);
}
