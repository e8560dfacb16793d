// A file's name is bytes, and need not be UTF-8. In a string, each byte from 0x80 of such a name is held as the lone
// surrogate U+DC00 plus that byte, which no real text contains.

import { isUtf8 } from 'node:buffer';
import { readdirSync, readlinkSync } from 'node:fs';

const ANY_LOW_SURROGATE = /[\udc80-\udcff]/;
const RAW_BYTE = /[\udc80-\udcff]/u;

export function hasRawBytes(path: string): boolean {
  // This runs several times for each file of a workspace, and the first test is much the faster.
  return ANY_LOW_SURROGATE.test(path) && RAW_BYTE.test(path);
}

export function decodeName(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  const decodeSegment = (segment: string): string => {
    const own = Buffer.from(segment, 'latin1');
    return isUtf8(own)
      ? own.toString()
      : segment.replace(/[\x80-\xff]/g, (byte) => String.fromCharCode(0xdc00 + byte.charCodeAt(0)));
  };
  return bytes.toString('latin1').split('/').map(decodeSegment).join('/');
}

/** A path as the file system's calls must be given it. */
export function onDisk(path: string): string | Buffer {
  if (!hasRawBytes(path)) return path;
  return Buffer.concat(
    [...path].map((char) => (hasRawBytes(char) ? Buffer.of(char.charCodeAt(0) - 0xdc00) : Buffer.from(char))),
  );
}

/** The names in a folder, sorted. */
export function readNames(folder: string): string[] {
  const names = readdirSync(onDisk(folder));
  if (!names.some((name) => name.includes('\ufffd'))) return names.sort();
  return readdirSync(onDisk(folder), 'buffer').map(decodeName).sort();
}

export function readLink(path: string): string {
  return decodeName(readlinkSync(onDisk(path), 'buffer'));
}

/** Spells such a path in valid text, for an archive's header. */
export function escapeRawBytes(path: string): string {
  return path.replace(/[%\udc80-\udcff]/gu, (char) => `%${(char.charCodeAt(0) & 0xff).toString(16)}`);
}

export function unescapeRawBytes(path: string): string {
  return path.replace(/%(25|[89a-f][0-9a-f])/g, (_, hex) =>
    hex === '25' ? '%' : String.fromCharCode(0xdc00 + Number.parseInt(hex, 16)),
  );
}
