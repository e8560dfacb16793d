import { createHash, type Hash, hash } from 'node:crypto';

export type CaptureKind = 'keep' | 'raw' | 'digest' | 'short' | 'long';

const LONGEST_UNHASHED = {
  keep: Number.POSITIVE_INFINITY,
  raw: Number.POSITIVE_INFINITY,
  digest: 128,
  short: 4096,
  long: 1 << 20,
};
const LONGEST_REUSED = 40;
const REUSED = 4096;

/** Turns the bytes of values into what their selectors ask for. */
export class Decoder {
  /** Keys and short values recur all through a plan, and making a string costs several times more than finding it. */
  private readonly recent: string[] = new Array(REUSED).fill('');

  decode(kind: CaptureKind, bytes: Buffer, start: number, end: number): unknown {
    if (end - start > LONGEST_UNHASHED[kind])
      return shortDigest(hash('sha256', bytes.subarray(start, end), 'base64url'));
    if (kind !== 'keep') return this.text(bytes, start, end);
    const inner = bytes[start] === 0x22 && end - start <= LONGEST_REUSED && this.text(bytes, start + 1, end - 1);
    return inner && !inner.includes('\\') ? inner : JSON.parse(bytes.toString('utf8', start, end));
  }

  private text(bytes: Buffer, start: number, end: number): string {
    if (end - start > LONGEST_REUSED) return bytes.toString('utf8', start, end);
    let code = 0;
    let bits = 0;
    for (let at = start; at < end; at++) {
      code = (Math.imul(code, 31) + (bytes[at] as number)) | 0;
      bits |= bytes[at] as number;
    }
    if (bits >= 0x80) return bytes.toString('utf8', start, end);
    const slot = (code ^ (code >>> 12)) & (REUSED - 1);
    const known = this.recent[slot] as string;
    let same = known.length === end - start;
    for (let at = start; same && at < end; at++) same = known.charCodeAt(at - start) === bytes[at];
    if (!same) this.recent[slot] = bytes.toString('latin1', start, end);
    return this.recent[slot] as string;
  }
}

/** The bytes of one selected value that spans pieces. */
export class Capture {
  private earlier: Buffer[] = [];
  private size = 0;
  private hash: Hash | undefined;

  constructor(
    private readonly kind: CaptureKind,
    private start: number,
  ) {}

  add(bytes: Buffer, end: number): void {
    const slice = bytes.subarray(this.start, end);
    this.start = 0;
    this.size += slice.length;
    if (this.size > LONGEST_UNHASHED[this.kind]) {
      this.hash ??= createHash('sha256').update(Buffer.concat(this.earlier));
      this.hash.update(slice);
    } else {
      this.earlier.push(Buffer.from(slice));
    }
  }

  finish(decoder: Decoder, bytes: Buffer, end: number): unknown {
    this.add(bytes, end);
    if (this.hash) return shortDigest(this.hash.digest('base64url'));
    return decoder.decode(this.kind, Buffer.concat(this.earlier), 0, this.size);
  }
}

function shortDigest(digest: string): string {
  return `#${digest.slice(0, 22)}`;
}
