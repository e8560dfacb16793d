import { closeSync, openSync, readSync } from 'node:fs';
import type { Pack } from 'tar-stream';
import { awaitedLater } from '../base/async.ts';
import { escapeRawBytes, hasRawBytes, onDisk } from '../base/byte-names.ts';
import { EXIT } from '../base/error-codes.ts';
import { BatonError } from '../base/errors.ts';
import { isAbsence } from '../base/files.ts';
import type { Item, Scan } from './scan.ts';
import { unreadable } from './scan.ts';

/** Words of an entry's pax comment, which other tar programs ignore. The first marks a file that the plan run wrote. */
export const GENERATED = 'generated';
/** The name and the link's target are percent-encoded, because one of them is not UTF-8. */
export const ESCAPED = 'escaped';

/** A file up to this size is read in one go. It is also how far the reading runs ahead of the upload. */
const PIECE = 1 << 20;

/** Streams a POSIX tar of the scanned items. */
export async function* packTree(scan: Scan): AsyncGenerator<Buffer> {
  const { pack } = await import('tar-stream');
  const packer = pack({ highWaterMark: PIECE } as never);
  const feeding = feed(packer, scan).then(
    () => packer.finalize(),
    (error) => packer.destroy(error),
  );
  try {
    for await (const first of packer) {
      // A file is three tiny pieces. Joining all that is ready spares each of them its own trip through the upload.
      const ready = [first as Buffer];
      for (let next = packer.read(); next; next = packer.read()) ready.push(next as Buffer);
      yield ready.length === 1 ? (first as Buffer) : Buffer.concat(ready);
    }
  } finally {
    packer.destroy();
    await feeding;
  }
}

async function feed(packer: Pack, { root, items }: Scan): Promise<void> {
  let queued = 0;
  for (const item of items) {
    const path = `${root}/${item.path}`;
    const fd = item.size > 0 ? openUnlessGone(path) : undefined;
    if (item.size > 0 && fd === undefined) continue;
    let sink: ReturnType<Pack['entry']> | undefined;
    const written = awaitedLater(
      new Promise<void>((resolve, reject) => {
        sink = packer.entry(headerOf(item), (error) => (error ? reject(error) : resolve())).on('error', reject);
      }),
    );
    try {
      for (let left = item.size; left > 0; left -= PIECE) {
        const isFull = !sink?.write(readExactly(fd as number, Math.min(left, PIECE), path));
        if (isFull && left > PIECE)
          await Promise.race([written, new Promise<void>((resolve) => sink?.once('drain', resolve))]);
      }
      sink?.end(null);
    } finally {
      if (fd !== undefined) closeSync(fd);
    }
    queued += item.size + 1024;
    if (queued < PIECE) continue;
    await written;
    queued = 0;
  }
}

function headerOf({ path, type, mode, size, modifiedAt, generated, target }: Item): Parameters<Pack['entry']>[0] {
  const escaped = hasRawBytes(path) || (target !== undefined && hasRawBytes(target));
  const spell = (text: string): string => (escaped ? escapeRawBytes(text) : text);
  const name = spell(type === 'directory' ? `${path}/` : path);
  const comment = [generated && GENERATED, escaped && ESCAPED].filter(Boolean).join(' ');
  const mtime = new Date(Math.max(0, modifiedAt));
  return { name, type, mode, size, mtime, linkname: target && spell(target), ...(comment && { pax: { comment } }) };
}

function readExactly(fd: number, length: number, path: string): Buffer {
  const bytes = Buffer.allocUnsafe(length);
  for (let filled = 0; filled < length; ) {
    const read = readSync(fd, bytes, filled, length - filled, null);
    if (read === 0)
      throw new BatonError('workspace-changed', `${path} shrank while it was being stored. Plan again.`, {
        exitCode: EXIT.failed,
      });
    filled += read;
  }
  return bytes;
}

function openUnlessGone(path: string): number | undefined {
  try {
    return openSync(onDisk(path), 'r');
  } catch (error) {
    if (isAbsence(error)) return undefined;
    throw unreadable(path, error);
  }
}
