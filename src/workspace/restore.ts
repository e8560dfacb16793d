import {
  closeSync,
  futimesSync,
  mkdirSync,
  openSync,
  readSync,
  renameSync,
  rmdirSync,
  rmSync,
  type Stats,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, isAbsolute, join, relative } from 'node:path';
import { onDisk, readLink } from '../base/byte-names.ts';
import { BatonError, errnoOf, messageOf } from '../base/errors.ts';
import { lstatIfPresent, setMode } from '../base/files.ts';
import { bulleted } from '../base/text.ts';
import { type ArchiveEntry, readArchive, unsafeArchive } from './archive.ts';
import { emptyExceptStates } from './own-folders.ts';
import { ownOutputTest } from './rules.ts';
import type { Item } from './scan.ts';
import { staysInside } from './scan.ts';
import { copyStart, keepCopy, Staging } from './staging.ts';

export interface RestoreOptions {
  root: string;
  /** The root that the archive was made from, which its absolute links refer to. */
  recordedRoot?: string;
  policy?: RestorePolicy;
}

/** Makes the folder agree with the archive on a path, leaves the path as it is, or refuses the whole restore. */
export type Treatment = 'write' | 'keep' | 'refuse';

/** Decides each case in which the folder differs from the archive. Paths are relative to the root. */
export interface RestorePolicy {
  missing(item: Pick<Item, 'path' | 'type' | 'generated'>): Treatment;
  different(item: Pick<Item, 'path' | 'type' | 'generated'>): Treatment;
  /** Finds what the folder has and the archive has not. For those, `write` means removing them. */
  strays(isInArchive: (path: string) => boolean): Iterable<[path: string, treatment: Treatment]>;
}

const ADD_AND_COMPARE: RestorePolicy = {
  missing: () => 'write',
  different: ({ generated }) => (generated ? 'write' : 'refuse'),
  strays: () => [],
};

/** Where the entries of an archive's folder go: into a folder that exists, into a staged one, or nowhere. */
type Folder = { state: 'existing' | 'staged'; path: string } | { state: 'blocked' };

/**
 * Restores a workspace in two steps. `stage` compares the archive with what is there and changes nothing that can be
 * seen. `publish` then makes the changes. No symbolic link is followed, so nothing is written outside the root.
 */
export class Restoration {
  private readonly additions = new Staging();
  private readonly updates = new Staging();
  private readonly folders = new Map<string, Folder>();
  private readonly seen = new Set<string>();
  /** The modes of folders that are made only if something goes into them. */
  private readonly deferred = new Map<string, number>();
  private readonly conflicts = new Map<string, string>();
  private readonly removals: string[] = [];
  /** The paths that differ from the archive's, and stay as they are. */
  readonly kept: string[] = [];
  private readonly policy: RestorePolicy;
  private readonly replacements: { path: string; staged: string }[] = [];
  private readonly modes: { path: string; mode: number }[] = [];
  private readonly isOwnOutput = ownOutputTest();

  constructor(private readonly options: RestoreOptions) {
    this.policy = options.policy ?? ADD_AND_COMPARE;
    this.folders.set('.', { state: 'existing', path: options.root });
  }

  async stage(archive: AsyncIterable<Buffer>): Promise<void> {
    const { root } = this.options;
    try {
      mkdirSync(root, { recursive: true });
      for await (const entry of readArchive(archive)) await this.stageEntry(entry);
      for (const [path, treatment] of this.policy.strays((known) => this.seen.has(known) || this.folders.has(known))) {
        if (this.treat(path, treatment, 'added')) this.removals.push(path);
      }
    } catch (error) {
      if (!['EACCES', 'EPERM', 'EROFS', 'ENOSPC', 'ENOTDIR', 'EEXIST'].includes(errnoOf(error) ?? '')) throw error;
      const advice = 'Mount a writable volume there, or restore elsewhere with --workdir.';
      throw new BatonError(
        'restore-failed',
        `Cannot restore the workspace at ${root}: ${messageOf(error)}. ${advice}`,
        { cause: error },
      );
    }
    if (this.conflicts.size === 0) return;
    const lines = [...this.conflicts].map(([path, how]) => (how ? `${path} (${how})` : path));
    throw new BatonError(
      'workspace-changed',
      `Files in ${root} differ from those that were planned. Nothing was changed. Plan again, undo the edits, or accept ` +
        `them with --allow-changed GLOB:${bulleted(lines)}`,
      { files: [...this.conflicts.keys()] },
    );
  }

  /** Makes the staged files visible. Returns the paths that were replaced or removed; `aside` gets their old copies. */
  publish(aside: string | undefined): string[] {
    const { root } = this.options;
    for (const path of this.removals) {
      const isFolder = lstatIfPresent(join(root, path))?.isDirectory();
      if (isFolder === false && aside) keepCopy(join(root, path), join(aside, path));
      if (isFolder === false) rmSync(onDisk(join(root, path)), { force: true });
      else if (isFolder && emptyExceptStates(join(root, path))) rmdirSync(onDisk(join(root, path)));
    }
    this.additions.publish();
    for (const { path, staged } of this.replacements) {
      if (aside) keepCopy(join(root, path), join(aside, path));
      renameSync(onDisk(staged), onDisk(join(root, path)));
    }
    for (const { path, mode } of this.modes.reverse()) setMode(join(root, path), mode);
    return [...this.removals, ...this.replacements.map(({ path }) => path)];
  }

  discard(): void {
    this.additions.discard();
    this.updates.discard();
  }

  private async stageEntry(entry: ArchiveEntry): Promise<void> {
    const { path } = entry;
    if (entry.type === 'directory') {
      if (this.existing(path) || this.policy.missing(entry) === 'write') this.folder(path, entry.mode);
      else this.deferred.set(path, entry.mode);
      return;
    }
    if (this.seen.has(path) || this.folders.has(path)) throw unsafeArchive(`${path} appears twice`);
    this.seen.add(path);
    if (entry.type === 'symlink') entry.target = this.linkTarget(entry);
    const existing = this.existing(path);
    if (!existing && !this.treat(path, this.policy.missing(entry), 'removed')) return;
    const parent = this.folder(dirname(path));
    if (parent.state === 'blocked') return;
    const name = basename(path);
    if (parent.state === 'staged') return write(entry, join(parent.path, name));
    if (!existing) return write(entry, this.additions.pathFor(parent.path, name));
    if (!this.isOwnOutput(existing)) await this.reconcile(entry, join(parent.path, name), existing);
  }

  /** What is at a path now, without following a link on the way. */
  private existing(path: string): Stats | undefined {
    const parent = this.folders.get(dirname(path));
    const isReachable = parent ? parent.state === 'existing' : this.existing(dirname(path))?.isDirectory();
    return isReachable ? lstatIfPresent(join(this.options.root, path)) : undefined;
  }

  /** Notes a treatment, and says whether to write. */
  private treat(path: string, treatment: Treatment, how = ''): boolean {
    if (treatment === 'refuse') this.conflicts.set(path, how);
    if (treatment === 'keep') this.kept.push(path);
    return treatment === 'write';
  }

  private async reconcile(entry: ArchiveEntry, path: string, existing: Stats): Promise<void> {
    const difference = await firstDifference(entry, path, existing);
    if (!difference) {
      // Artifact uploads and zip files drop the run bit, which is no edit.
      const lost = entry.mode & 0o100 && !(existing.mode & 0o100);
      if (lost && existing.isFile()) this.modes.push({ path: entry.path, mode: existing.mode | (entry.mode & 0o111) });
    } else if (existing.isDirectory()) {
      // No copy is kept of a folder, so being generated is not enough for a file to replace one.
      if (this.treat(entry.path, this.policy.different({ ...entry, generated: false }))) {
        this.removals.push(entry.path);
        return write(entry, this.additions.pathFor(dirname(path), basename(path)));
      }
    } else if (this.treat(entry.path, this.policy.different(entry))) {
      const staged = this.updates.pathFor(dirname(path), basename(path));
      if (difference.offset > 0) copyStart(path, staged, difference.offset);
      await write(entry, staged, difference.piece);
      this.replacements.push({ path: entry.path, staged });
      return;
    }
    for await (const _ of entry.content);
  }

  private folder(path: string, mode = this.deferred.get(path) ?? 0o755): Folder {
    const known = this.folders.get(path);
    if (known) return known;
    if (this.seen.has(path)) throw unsafeArchive(`it writes through the link or file ${path}`);
    const parent = this.folder(dirname(path));
    const folder = parent.state === 'blocked' ? parent : this.folderIn(parent, path, mode);
    this.folders.set(path, folder);
    return folder;
  }

  private folderIn(parent: Extract<Folder, { path: string }>, path: string, mode: number): Folder {
    const real = join(parent.path, basename(path));
    const existing = parent.state === 'existing' ? lstatIfPresent(real) : undefined;
    if (existing?.isDirectory()) return { state: 'existing', path: real };
    if (existing) {
      if (!this.treat(path, this.policy.different({ path, type: 'directory', generated: false })))
        return { state: 'blocked' };
      this.removals.push(path);
    }
    const staged = parent.state === 'staged' ? real : this.additions.pathFor(parent.path, basename(path));
    mkdirSync(onDisk(staged));
    setMode(staged, mode | 0o700);
    if ((mode & 0o700) !== 0o700) this.modes.push({ path, mode });
    return { state: 'staged', path: staged };
  }

  private linkTarget({ path, target = '' }: ArchiveEntry): string {
    const { root, recordedRoot = root } = this.options;
    if (!staysInside(recordedRoot, join(recordedRoot, path), target))
      throw unsafeArchive(`the link ${path} leads outside the workspace`);
    return isAbsolute(target) && root !== recordedRoot ? join(root, relative(recordedRoot, target)) : target;
  }
}

/** Unpacks an archive into a folder that is new or empty. */
export async function unpackArchive(archive: AsyncIterable<Buffer>, options: RestoreOptions): Promise<void> {
  const restoration = new Restoration(options);
  try {
    await restoration.stage(archive);
    restoration.publish(undefined);
  } finally {
    restoration.discard();
  }
}

/** Compares an entry with a file. Gives the length that is alike and the piece read past it, or undefined if all is. */
async function firstDifference(
  entry: ArchiveEntry,
  path: string,
  existing: Stats,
): Promise<{ offset: number; piece?: Buffer } | undefined> {
  if (entry.type === 'symlink')
    return existing.isSymbolicLink() && readLink(path) === entry.target ? undefined : { offset: 0 };
  if (!existing.isFile() || existing.size !== entry.size) return { offset: 0 };
  const pieces = entry.content[Symbol.asyncIterator]();
  const fd = openSync(onDisk(path), 'r');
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
  if (entry.type === 'symlink') return symlinkSync(onDisk(entry.target as string), onDisk(path));
  // Only a replacement that was begun from the old file's bytes may find its path taken.
  const fd = openSync(onDisk(path), first ? 'a' : 'wx', 0o600);
  try {
    if (first) writeFileSync(fd, first);
    for await (const piece of entry.content) writeFileSync(fd, piece);
    futimesSync(fd, entry.modifiedAt / 1000, entry.modifiedAt / 1000);
  } finally {
    closeSync(fd);
  }
  setMode(path, entry.mode);
}
