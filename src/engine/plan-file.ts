import { closeSync, openSync, readSync } from 'node:fs';
import type { Bytes } from '../base/files.ts';

// biome-ignore lint/suspicious/noControlCharactersInRegex: colour codes start with the escape character
const COLOUR_CODE = /\x1b\[[0-9;]*m/g;
// biome-ignore lint/suspicious/noControlCharactersInRegex: as above
const UNFINISHED_CODE = /\x1b(\[[0-9;]{0,32})?$/;

/** A plan is a zip, or a remote backend's bookmark, unless OpenTofu has encrypted it. */
export function isEngineEncrypted(planFile: string): boolean {
  const head = readAt(planFile, 0, 1 << 16);
  return head.trimStart().startsWith('{') && head.includes('"encrypted_data"');
}

/** Whether a plan file that is being written is complete: a zip ends with its 22-byte directory record. */
export function isWholeZip(planFile: string, size: number): boolean {
  return size > 22 && readAt(planFile, size - 22, 4) === 'PK\x05\x06';
}

function readAt(file: string, position: number, length: number): string {
  const fd = openSync(file, 'r');
  try {
    const bytes = Buffer.alloc(length);
    return bytes.toString('latin1', 0, readSync(fd, bytes, 0, length, position));
  } finally {
    closeSync(fd);
  }
}

export async function* withoutColours(source: Bytes): AsyncGenerator<Buffer> {
  let held = '';
  for await (const piece of source) {
    const text = held + Buffer.from(piece.buffer, piece.byteOffset, piece.length).toString('latin1');
    held = UNFINISHED_CODE.exec(text.slice(-40))?.[0] ?? '';
    yield Buffer.from(text.slice(0, text.length - held.length).replace(COLOUR_CODE, ''), 'latin1');
  }
  yield Buffer.from(held, 'latin1');
}
