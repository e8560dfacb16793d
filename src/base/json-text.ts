const BACKSLASH = 0x5c;
const LOW_BITS = 0x7f7f7f7f;
const HIGH_BITS = 0x80808080 | 0;

export function byteClass(pattern: RegExp): Uint8Array {
  return Uint8Array.from({ length: 256 }, (_, byte) => Number(pattern.test(String.fromCharCode(byte))));
}

const IS_PLAIN = byteClass(/[ !#-[\]-\xff]/);
export const IS_SHORT_ESCAPE = byteClass(/["\\/bfnrt]/);

/**
 * Skips the inside of a JSON string, which is most of a plan. Stops at the closing quote, at a fault, or at an escape that
 * needs care. `words` views the same bytes.
 */
export function skipText(bytes: Uint8Array, words: DataView, start: number): number {
  const end = bytes.length;
  let at = start;
  while (at < end) {
    at = skipWords(words, at, end);
    for (const stop = Math.min(at + 4, end); at < stop; ) {
      const byte = bytes[at] as number;
      if (IS_PLAIN[byte] === 1) at++;
      else if (byte === BACKSLASH && at + 1 < end && IS_SHORT_ESCAPE[bytes[at + 1] as number] === 1) at += 2;
      else return at;
    }
  }
  return at;
}

/**
 * Skips four bytes at a time, while they hold only plain text and `\"`, of which JSON inside JSON is full. Each mask has
 * the high bit set in the bytes that match.
 */
function skipWords(words: DataView, start: number, end: number): number {
  let at = start;
  let escapesNext = 0;
  for (; at + 4 <= end; at += 4) {
    const word = words.getInt32(at, true);
    const low = word & LOW_BITS;
    const ascii = ~word & HIGH_BITS;
    const quotes = ~((low ^ 0x22222222) + LOW_BITS) & ascii;
    const backslashes = ~((low ^ 0x5c5c5c5c) + LOW_BITS) & ascii;
    const controls = ~(low + 0x60606060) & ascii;
    if (((quotes ^ ((backslashes << 8) | escapesNext)) | controls) !== 0) break;
    escapesNext = backslashes >>> 24;
  }
  return escapesNext === 0 ? at : at - 1;
}
