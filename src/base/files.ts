import { randomBytes } from 'node:crypto';
import { accessSync, constants, lstatSync, readFileSync, realpathSync, type Stats, statSync } from 'node:fs';
import { open, rename, rm } from 'node:fs/promises';
import { basename, delimiter, dirname, join, resolve, sep } from 'node:path';
import { errnoOf } from './errors.ts';
import { decodeText } from './text.ts';

/** A stream of bytes. A piece is valid only until the next is asked for, so producers can reuse one buffer. */
export type Bytes = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

export async function* readPieces(file: string): AsyncGenerator<Buffer> {
  const handle = await open(file);
  try {
    const buffer = Buffer.allocUnsafeSlow(1 << 20);
    for (;;) {
      const { bytesRead } = await handle.read(buffer, 0, buffer.length, null);
      if (bytesRead === 0) return;
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    await handle.close();
  }
}

export async function collect(source: Bytes): Promise<Buffer> {
  const pieces: Buffer[] = [];
  for await (const piece of source) pieces.push(Buffer.from(piece));
  return Buffer.concat(pieces);
}

/** Whether the stream holds `needle`, followed by a byte that `accept` takes. */
export async function streamIncludes(
  source: Bytes,
  needle: string,
  accept: (next: number) => boolean = () => true,
): Promise<boolean> {
  const pattern = Buffer.from(needle);
  let window = Buffer.alloc(0);
  for await (const piece of source) {
    window = Buffer.concat([window.subarray(-pattern.length), piece]);
    for (let at = window.indexOf(pattern); at !== -1; at = window.indexOf(pattern, at + 1)) {
      const next = window[at + pattern.length];
      if (next !== undefined && accept(next)) return true;
    }
  }
  return false;
}

/** Writes a private file that appears whole or not at all. */
export async function writeWhole(file: string, source: Bytes): Promise<void> {
  const partial = join(dirname(file), `.${basename(file)}.${randomId()}.partial`);
  try {
    await writePieces(partial, source);
    await rename(partial, file);
  } catch (error) {
    await rm(partial, { force: true });
    throw error;
  }
}

export async function writePieces(file: string, source: Bytes): Promise<void> {
  const handle = await open(file, 'w', 0o600);
  try {
    for await (const piece of source) await handle.writeFile(piece);
  } finally {
    await handle.close();
  }
}

export function isAbsence(error: unknown): boolean {
  return errnoOf(error) === 'ENOENT' || errnoOf(error) === 'ENOTDIR';
}

function ifPresent<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (isAbsence(error)) return undefined;
    throw error;
  }
}

export function readTextIfPresent(file: string): string | undefined {
  return ifPresent(() => decodeText(readFileSync(file)));
}

export function statIfPresent(path: string): Stats | undefined {
  return ifPresent(() => statSync(path, { throwIfNoEntry: false }));
}

export function lstatIfPresent(path: string): Stats | undefined {
  return ifPresent(() => lstatSync(path, { throwIfNoEntry: false }));
}

/** Resolves symbolic links in as much of the path as exists. */
export function realPath(path: string): string {
  const absolute = resolve(path);
  return ifPresent(() => realpathSync.native(absolute)) ?? join(realPath(dirname(absolute)), basename(absolute));
}

/** Whether `path` is `folder` or lies below it. Both are absolute. */
export function isWithin(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

export function hasAccess(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}

export function isExecutable(path: string): boolean {
  return hasAccess(path, constants.X_OK) && statSync(path).isFile();
}

/** Finds a program by path, or by name on PATH. */
export function findProgram(program: string, path = process.env.PATH ?? ''): string | undefined {
  const folders = program.includes(sep) ? ['.'] : path.split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, program)).find(isExecutable);
}

export function randomId(): string {
  return randomBytes(8).toString('hex');
}
