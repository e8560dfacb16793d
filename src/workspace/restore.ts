import {
  closeSync,
  futimesSync,
  mkdirSync,
  openSync,
  readlinkSync,
  readSync,
  renameSync,
  type Stats,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, isAbsolute, join, relative } from 'node:path';
import { BatonError, errnoOf, messageOf } from '../base/errors.ts';
import { lstatIfPresent } from '../base/files.ts';
import { bulleted } from '../base/text.ts';
import { type ArchiveEntry, readArchive, unsafeArchive } from './archive.ts';
import { ownOutputTest } from './rules.ts';
import { staysInside } from './scan.ts';
import { copyStart, keepCopy, Staging, setMode } from './staging.ts';

export interface RestoreOptions {
  root: string;
  /** The root that the archive was made from, which its absolute links refer to. */
  recordedRoot?: string;
  /** Whether an existing file may differ from the archive's, and stay as it is. */
  mayDiffer?: (path: string) => boolean;
}

/** Where the entries of an archive's folder go: into a folder that exists, into a staged one, or nowhere. */
type Folder = { state: 'existing' | 'staged'; path: string } | { state: 'blocked' };

/**
 * Restores a workspace in two steps. `stage` compares the archive with what is there and changes nothing that can be
 * seen. `publish` then adds what was missing. No symbolic link is followed, so nothing is written outside the root.
 */
export class Restoration {
  private readonly additions = new Staging();
  private readonly updates = new Staging();
  private readonly folders = new Map<string, Folder>();
  private readonly seen = new Set<string>();
  private readonly conflicts: string[] = [];
  private readonly replacements: { path: string; staged: string }[] = [];
  private readonly modes: { path: string; mode: number }[] = [];
  private readonly isOwnOutput = ownOutputTest();

  constructor(private readonly options: RestoreOptions) {
    this.folders.set('.', { state: 'existing', path: options.root });
  }

  async stage(archive: AsyncIterable<Buffer>): Promise<void> {
    const { root } = this.options;
    try {
      mkdirSync(root, { recursive: true });
      for await (const entry of readArchive(archive)) await this.stageEntry(entry);
    } catch (error) {
      if (!['EACCES', 'EPERM', 'EROFS', 'ENOSPC', 'ENOTDIR', 'EEXIST'].includes(errnoOf(error) ?? '')) throw error;
      const advice = 'Mount a writable volume there, or restore elsewhere with --workdir.';
      throw new BatonError(
        'restore-failed',
        `Cannot restore the workspace at ${root}: ${messageOf(error)}. ${advice}`,
        { cause: error },
      );
    }
    if (this.conflicts.length === 0) return;
    throw new BatonError(
      'workspace-changed',
      `Files in ${root} differ from those that were planned. Nothing was changed. Plan again, undo the edits, or accept ` +
        `them with --allow-changed GLOB:${bulleted(this.conflicts)}`,
      { files: this.conflicts },
    );
  }

  /** Makes the staged files visible. Returns the generated files that were replaced; their old copies are in `aside`. */
  publish(aside: string): string[] {
    const { root } = this.options;
    this.additions.publish();
    for (const { path, staged } of this.replacements) {
      keepCopy(join(root, path), join(aside, path));
      renameSync(staged, join(root, path));
    }
    for (const { path, mode } of this.modes.reverse()) setMode(join(root, path), mode);
    return this.replacements.map(({ path }) => path);
  }

  discard(): void {
    this.additions.discard();
    this.updates.discard();
  }

  private async stageEntry(entry: ArchiveEntry): Promise<void> {
    if (entry.type === 'directory') {
      this.folder(entry.path, entry.mode);
      return;
    }
    if (this.seen.has(entry.path) || this.folders.has(entry.path)) throw unsafeArchive(`${entry.path} appears twice`);
    this.seen.add(entry.path);
    if (entry.type === 'symlink') entry.target = this.linkTarget(entry);
    const parent = this.folder(dirname(entry.path));
    if (parent.state === 'blocked') return;
    const name = basename(entry.path);
    if (parent.state === 'staged') return write(entry, join(parent.path, name));
    const existing = lstatIfPresent(join(parent.path, name));
    if (!existing) return write(entry, this.additions.pathFor(parent.path, name));
    if (!this.isOwnOutput(existing)) await this.reconcile(entry, join(parent.path, name), existing);
  }

  private async reconcile(entry: ArchiveEntry, path: string, existing: Stats): Promise<void> {
    const difference = await firstDifference(entry, path, existing);
    if (!difference) {
      // Artifact uploads and zip files drop the run bit, which is no edit.
      const lost = entry.mode & 0o100 && !(existing.mode & 0o100);
      if (lost && existing.isFile()) this.modes.push({ path: entry.path, mode: existing.mode | (entry.mode & 0o111) });
    } else if (entry.generated && !existing.isDirectory() && !this.options.mayDiffer?.(entry.path)) {
      const staged = this.updates.pathFor(dirname(path), basename(path));
      if (difference.offset > 0) copyStart(path, staged, difference.offset);
      await write(entry, staged, difference.piece);
      this.replacements.push({ path: entry.path, staged });
      return;
    } else {
      this.conflict(entry.path);
    }
    for await (const _ of entry.content);
  }

  private folder(path: string, mode = 0o755): Folder {
    const known = this.folders.get(path);
    if (known) return known;
    if (this.seen.has(path)) throw unsafeArchive(`it writes through the link or file ${path}`);
    const parent = this.folder(dirname(path));
    let folder: Folder = { state: 'blocked' };
    if (parent.state !== 'blocked') {
      const real = join(parent.path, basename(path));
      const existing = parent.state === 'existing' ? lstatIfPresent(real) : undefined;
      if (existing?.isDirectory()) folder = { state: 'existing', path: real };
      else if (existing) this.conflict(path);
      else {
        folder = {
          state: 'staged',
          path: parent.state === 'staged' ? real : this.additions.pathFor(parent.path, basename(path)),
        };
        mkdirSync(folder.path);
        setMode(folder.path, mode | 0o700);
        if ((mode & 0o700) !== 0o700) this.modes.push({ path, mode });
      }
    }
    this.folders.set(path, folder);
    return folder;
  }

  private linkTarget({ path, target = '' }: ArchiveEntry): string {
    const { root, recordedRoot = root } = this.options;
    if (!staysInside(recordedRoot, join(recordedRoot, path), target))
      throw unsafeArchive(`the link ${path} leads outside the workspace`);
    return isAbsolute(target) && root !== recordedRoot ? join(root, relative(recordedRoot, target)) : target;
  }

  private conflict(path: string): void {
    if (!this.options.mayDiffer?.(path)) this.conflicts.push(path);
  }
}

/** Compares an entry with a file. Gives the length that is alike and the piece read past it, or undefined if all is. */
async function firstDifference(
  entry: ArchiveEntry,
  path: string,
  existing: Stats,
): Promise<{ offset: number; piece?: Buffer } | undefined> {
  if (entry.type === 'symlink')
    return existing.isSymbolicLink() && readlinkSync(path) === entry.target ? undefined : { offset: 0 };
  if (!existing.isFile() || existing.size !== entry.size) return { offset: 0 };
  const pieces = entry.content[Symbol.asyncIterator]();
  const fd = openSync(path, 'r');
  try {
    for (let offset = 0, next = await pieces.next(); !next.done; next = await pieces.next()) {
      const found = Buffer.allocUnsafe(next.value.length);
      if (!found.subarray(0, readSync(fd, found, 0, found.length, offset)).equals(next.value))
        return { offset, piece: next.value };
      offset += found.length;
    }
    return undefined;
  } finally {
    closeSync(fd);
  }
}

async function write(entry: ArchiveEntry, path: string, first?: Buffer): Promise<void> {
  if (entry.type === 'symlink') return symlinkSync(entry.target as string, path);
  // Only a replacement that was begun from the old file's bytes may find its path taken.
  const fd = openSync(path, first ? 'a' : 'wx', 0o600);
  try {
    if (first) writeFileSync(fd, first);
    for await (const piece of entry.content) writeFileSync(fd, piece);
    futimesSync(fd, entry.modifiedAt / 1000, entry.modifiedAt / 1000);
  } finally {
    closeSync(fd);
  }
  setMode(path, entry.mode);
}
