import { closeSync, openSync, readSync } from 'node:fs';
import { failed } from '../base/errors.ts';
import { isAbsence } from '../base/files.ts';
import { type Item, type Scan, unreadable } from './scan.ts';

/** The pax comment that marks a file as written by the plan run. Other tar programs ignore it. */
export const GENERATED = 'generated';

const BLOCK = 512;
const BATCH = 1 << 20;
/** Room for one entry's headers: paths are at most 4,096 bytes. */
const HEADROOM = 32 * BLOCK;
const LARGEST_PLAIN_SIZE = 8 ** 11 - 1;
const PLAIN_NAME = /^[ -~]{0,100}$/;
const TYPE_FLAGS = { file: '0', symlink: '2', directory: '5', pax: 'x' };

/**
 * Streams a POSIX tar of the scanned items. Files are read straight into one reused buffer: a stream per entry would
 * cost more than the reading does, in a workspace of many small files.
 */
export function* packTree({ root, items }: Scan): Generator<Buffer> {
  const batch = Buffer.allocUnsafeSlow(BATCH + HEADROOM);
  let used = 0;
  const flush = (): Buffer => {
    const full = batch.subarray(0, used);
    used = 0;
    return full;
  };
  for (const item of items) {
    const path = `${root}/${item.path}`;
    const fd = item.size > 0 ? openUnlessGone(path) : undefined;
    if (item.size > 0 && fd === undefined) continue;
    try {
      if (used >= BATCH) yield flush();
      used = writeHeaders(batch, used, item);
      for (let left = item.size; left > 0; ) {
        if (used >= BATCH) yield flush();
        const read = readSync(fd as number, batch, used, Math.min(left, BATCH - used), null);
        if (read === 0) throw failed('workspace-changed', `${path} shrank while it was being stored. Plan again.`);
        used += read;
        left -= read;
      }
      used = pad(batch, used, item.size);
    } finally {
      if (fd !== undefined) closeSync(fd);
    }
  }
  yield flush();
  yield Buffer.alloc(2 * BLOCK);
}

function openUnlessGone(path: string): number | undefined {
  try {
    return openSync(path, 'r');
  } catch (error) {
    if (isAbsence(error)) return undefined;
    throw unreadable(path, error);
  }
}

function writeHeaders(batch: Buffer, start: number, item: Item): number {
  const name = item.type === 'directory' ? `${item.path}/` : item.path;
  const target = item.target ?? '';
  let extended = '';
  if (!PLAIN_NAME.test(name)) extended += paxRecord('path', name);
  if (!PLAIN_NAME.test(target)) extended += paxRecord('linkpath', target);
  if (item.size > LARGEST_PLAIN_SIZE) extended += paxRecord('size', String(item.size));
  if (item.generated) extended += paxRecord('comment', GENERATED);
  let at = start;
  if (extended) {
    const size = batch.write(extended, at + BLOCK);
    writeHeader(batch, at, item, 'PaxHeader', '', TYPE_FLAGS.pax, size);
    at = pad(batch, at + BLOCK + size, size);
  }
  writeHeader(batch, at, item, name, target, TYPE_FLAGS[item.type], Math.min(item.size, LARGEST_PLAIN_SIZE));
  return at + BLOCK;
}

function writeHeader(
  batch: Buffer,
  at: number,
  item: Item,
  name: string,
  target: string,
  flag: string,
  size: number,
): void {
  let checksum = 8 * 0x20;
  const text = (offset: number, value: string): void => {
    for (let index = 0; index < value.length && index < 100; index++) {
      const byte = Math.min(value.charCodeAt(index), 0x7e);
      batch[at + offset + index] = byte;
      checksum += byte;
    }
  };
  const octal = (offset: number, digits: number, value: number): void =>
    text(offset, value.toString(8).padStart(digits, '0'));
  batch.fill(0, at, at + BLOCK);
  text(0, name);
  octal(100, 7, item.mode);
  octal(108, 7, 0);
  octal(116, 7, 0);
  octal(124, 11, size);
  octal(136, 11, Math.min(LARGEST_PLAIN_SIZE, Math.max(0, Math.floor(item.modifiedAt / 1000))));
  text(156, flag);
  text(157, target);
  text(257, 'ustar\u000000');
  octal(148, 7, checksum);
}

/** A record starts with its own length, digits included. */
function paxRecord(key: string, value: string): string {
  const body = ` ${key}=${value}\n`;
  const length = Buffer.byteLength(body);
  return `${length + String(length + String(length).length).length}${body}`;
}

function pad(batch: Buffer, at: number, size: number): number {
  const end = at + ((BLOCK - (size % BLOCK)) % BLOCK);
  batch.fill(0, at, end);
  return end;
}
