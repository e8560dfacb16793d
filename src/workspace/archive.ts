import { posix } from 'node:path';
import { awaitedLater } from '../base/async.ts';
import { unescapeRawBytes } from '../base/byte-names.ts';
import { BatonError, messageOf } from '../base/errors.ts';
import { collect } from '../base/files.ts';
import { printable } from '../base/text.ts';
import { ESCAPED, GENERATED } from './pack.ts';
import type { Item } from './scan.ts';

const SLICE = 1 << 18;

export interface ArchiveEntry extends Item {
  content: AsyncIterable<Buffer>;
}

/** Reads a tar that may be hostile. Every entry has a clean relative path and one of the three types that travel. */
export async function* readArchive(source: AsyncIterable<Buffer>): AsyncGenerator<ArchiveEntry> {
  const { extract } = await import('tar-stream');
  const parser = extract();
  let sourceFailure: unknown;
  const feeding = awaitedLater(
    (async () => {
      let wake = (): void => {};
      parser.on('drain', () => wake()).on('close', () => wake());
      try {
        for await (const piece of source) {
          // The parser holds on to what it is given, which a piece does not allow.
          for (let at = 0; at < piece.length; at += SLICE) {
            if (parser.destroyed) return;
            if (parser.write(Buffer.from(piece.subarray(at, at + SLICE)))) continue;
            await new Promise<void>((resolve) => (wake = resolve));
          }
        }
        parser.end(null);
      } catch (error) {
        sourceFailure = error;
        parser.destroy(error as Error);
      }
    })(),
  );
  const explain = (error: unknown): unknown =>
    sourceFailure ?? (error instanceof BatonError ? error : unsafeArchive(messageOf(error)));
  async function* content(entry: AsyncIterable<unknown>): AsyncGenerator<Buffer> {
    try {
      yield* entry as AsyncIterable<Buffer>;
    } catch (error) {
      throw explain(error);
    }
  }
  try {
    for await (const entry of parser) {
      const { type, mode = 0o644, size = 0, mtime } = entry.header;
      const marks = (entry.header as { pax?: { comment?: string } }).pax?.comment?.split(' ') ?? [];
      const read = (text: string): string => (marks.includes(ESCAPED) ? unescapeRawBytes(text) : text);
      const name = read(entry.header.name);
      const linkname = entry.header.linkname && read(entry.header.linkname);
      const path = posix.normalize(name).replace(/\/$/, '');
      if (name.startsWith('/') || name.includes('\0') || name.split('/').includes('..')) {
        throw unsafeArchive(`${name} leads outside the workspace`);
      }
      if (type !== 'file' && type !== 'directory' && type !== 'symlink') throw unsafeArchive(`${name} is a ${type}`);
      const generated = marks.includes(GENERATED);
      const facts = { mode: mode & 0o777, size, modifiedAt: mtime?.getTime() ?? 0, target: linkname ?? undefined };
      if (path !== '.') yield { path, type, generated, ...facts, content: content(entry) };
      entry.resume();
    }
    await feeding;
    if (sourceFailure) throw sourceFailure;
  } catch (error) {
    throw explain(error);
  } finally {
    parser.destroy();
    await feeding;
  }
}

/** Reads an archive only as far as one small file. If that is a link, it reads the archive again for its target. */
export async function readFromArchive(
  open: () => AsyncIterable<Buffer>,
  path: string,
  hops = 0,
): Promise<Buffer | undefined> {
  let target: string | undefined;
  for await (const entry of readArchive(open())) {
    if (entry.path !== path) continue;
    if (entry.type === 'file') return collect(entry.content);
    target = entry.target;
    break;
  }
  if (target === undefined) return undefined;
  const found = hops < 8 && (await readFromArchive(open, posix.join(posix.dirname(path), target), hops + 1));
  if (found) return found;
  throw unsafeArchive(`the link ${path} leads to no file in it`);
}

export class UnsafeArchive extends BatonError {
  /** `problem` is for a caller whose archive is not a stored workspace. */
  constructor(readonly problem: string) {
    super('unsafe-workspace', `The stored workspace cannot be restored: ${problem}. Plan again.`);
  }
}

export function unsafeArchive(problem: string): BatonError {
  return new UnsafeArchive(printable(problem));
}
