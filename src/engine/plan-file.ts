import type { Bytes } from '../base/files.ts';
import { readHead } from '../base/files.ts';

// biome-ignore lint/suspicious/noControlCharactersInRegex: colour codes start with the escape character
const COLOUR_CODE = /\x1b\[[0-9;]*m/g;
// biome-ignore lint/suspicious/noControlCharactersInRegex: as above
const UNFINISHED_CODE = /\x1b(\[[0-9;]{0,32})?$/;

/** A plan is a zip, or a remote backend's bookmark, unless OpenTofu has encrypted it. */
export function isEngineEncrypted(planFile: string): boolean {
  const head = readHead(planFile, 1 << 16);
  return head.trimStart().startsWith('{') && head.includes('"encrypted_data"');
}

/** Whether a plan file that is being written is complete: a zip ends with its 22-byte directory record. */
export function isWholeZip(planFile: string, size: number): boolean {
  return size > 22 && readHead(planFile, 4, size - 22) === 'PK\x05\x06';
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
