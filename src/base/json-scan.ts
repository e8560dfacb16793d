import { byteClass, skipText } from './json-text.ts';

/** Deeper values would overflow the stack of whatever walks them. No provider's schema comes near. */
export const DEEPEST_JSON = 1000;

const QUOTE = 0x22;
const IS_DIGIT = byteClass(/[0-9]/);
const IS_ESCAPED_CODE = /^\\u[0-9a-fA-F]{4}$/;
export const IS_SPACE = byteClass(/[ \t\r\n]/);
export const IS_WORD = byteClass(/[0-9a-zA-Z+.-]/);

const closers = new Uint8Array(DEEPEST_JSON);

/**
 * Finds the end of the value that starts at `start`, and checks its syntax. It keeps no state between pieces, which makes
 * it several times faster than a reader that can resume anywhere. It gives -1 if the value does not end within the bytes,
 * is invalid, or is nested more than `room` deep: the reader then goes over it, and says which.
 */
export function scanValue(bytes: Buffer, words: DataView, start: number, room: number): number {
  const end = bytes.length;
  let at = start;
  let depth = 0;
  for (;;) {
    if (at >= end) return -1;
    const byte = bytes[at] as number;
    if (byte === QUOTE) {
      at = scanString(bytes, words, at);
    } else if (byte === 0x7b || byte === 0x5b) {
      if (depth >= room) return -1;
      at = skipSpace(bytes, at + 1);
      if (at >= end) return -1;
      if (bytes[at] !== byte + 2) {
        closers[depth++] = byte + 2;
        if (byte === 0x7b) at = scanKey(bytes, words, at);
        if (at < 0) return -1;
        continue;
      }
      at++;
    } else {
      at = scanWord(bytes, words, at);
    }
    if (at < 0) return -1;

    for (; ; depth--) {
      if (depth === 0) return at;
      at = skipSpace(bytes, at);
      if (at >= end) return -1;
      const next = bytes[at++];
      if (next === 0x2c) break;
      if (next !== closers[depth - 1]) return -1;
    }
    at = skipSpace(bytes, at);
    if (closers[depth - 1] === 0x7d) at = scanKey(bytes, words, at);
    if (at < 0) return -1;
  }
}

/** Gives the place after the closing quote, or -1. */
export function scanString(bytes: Buffer, words: DataView, start: number): number {
  for (let at = start + 1; ; at += 6) {
    at = skipText(bytes, words, at);
    if (at >= bytes.length) return -1;
    if (bytes[at] === QUOTE) return at + 1;
    if (!IS_ESCAPED_CODE.test(bytes.toString('latin1', at, at + 6))) return -1;
  }
}

function skipSpace(bytes: Buffer, start: number): number {
  let at = start;
  while (at < bytes.length && IS_SPACE[bytes[at] as number] === 1) at++;
  return at;
}

/** Gives the place of the member's value. */
function scanKey(bytes: Buffer, words: DataView, start: number): number {
  const after = start < bytes.length && bytes[start] === QUOTE ? scanString(bytes, words, start) : -1;
  if (after < 0) return -1;
  const colon = skipSpace(bytes, after);
  return colon < bytes.length && bytes[colon] === 0x3a ? skipSpace(bytes, colon + 1) : -1;
}

/** A word counts only once the byte after it is seen, since the next piece could go on with it. */
function scanWord(bytes: Buffer, words: DataView, start: number): number {
  if (start + 5 >= bytes.length) return -1;
  const four = words.getUint32(start);
  const isTrueOrNull = four === 0x74727565 || four === 0x6e756c6c;
  const isFalse = four === 0x66616c73 && bytes[start + 4] === 0x65;
  const after = isTrueOrNull ? start + 4 : isFalse ? start + 5 : scanNumber(bytes, start);
  return after >= 0 && after < bytes.length && IS_WORD[bytes[after] as number] === 0 ? after : -1;
}

/** The engines write no exponents, so those are left to the reader. */
function scanNumber(bytes: Buffer, start: number): number {
  const first = bytes[start] === 0x2d ? start + 1 : start;
  const point = bytes[first] === 0x30 ? first + 1 : skipDigits(bytes, first);
  return point >= 0 && point < bytes.length && bytes[point] === 0x2e ? skipDigits(bytes, point + 1) : point;
}

function skipDigits(bytes: Buffer, start: number): number {
  let at = start;
  while (at < bytes.length && IS_DIGIT[bytes[at] as number] === 1) at++;
  return at > start ? at : -1;
}
