import type { Bytes } from './files.ts';
import { Capture, Decoder } from './json-capture.ts';
import { DEEPEST_JSON, IS_SPACE, IS_WORD, scanString, scanValue } from './json-scan.ts';
import { byteClass, IS_SHORT_ESCAPE, skipText } from './json-text.ts';

/**
 * Says what to take from a JSON value. `keep` parses it, `raw` keeps its text, and `digest` gives a short string that is
 * equal for equal text. `short` is `raw` up to the length of a path, and `digest` beyond; `long` is the same up to 1 MiB.
 * Whatever is not selected is checked for syntax and skipped, at any size.
 */
export type Selector = 'keep' | 'raw' | 'digest' | 'short' | 'long' | Branch;

export interface Branch {
  /** The selector for a member of this object or array. `soFar` holds the members that were taken before it. */
  member(key: string, soFar: Record<string, unknown>): Selector | undefined;
  /** Receives each selected member in place of the result, which is what keeps memory flat over a long array. */
  emit?(value: never, key: string): void;
  /** Makes the result from the text of a value that turns out to be neither object nor array. */
  convert?(text: string): unknown;
  /** How to take a value that turns out to be neither object nor array. The default is `keep`. */
  scalar?: Exclude<Selector, Branch>;
}

export function fields(selectors: Record<string, Selector>): Branch {
  return { member: (key) => (Object.hasOwn(selectors, key) ? selectors[key] : undefined) };
}

export function each<T>(selector: Selector, emit?: (value: T, key: string) => void): Branch {
  return { member: () => selector, emit };
}

export class JsonSyntaxError extends Error {}

export async function readJson<T>(source: Bytes, selector: Selector): Promise<T> {
  const reader = new JsonReader(selector);
  for await (const piece of source) reader.write(piece);
  return reader.end() as T;
}

// What the next byte may be.
const VALUE = 0;
const FIRST_VALUE = 1;
const KEY = 2;
const FIRST_KEY = 3;
const COLON = 4;
const SEPARATOR = 5;
const STRING = 6;
const ESCAPE = 7;
const HEX = 8;
const WORD = 9;

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const OPEN_OBJECT = 0x7b;
const OPEN_ARRAY = 0x5b;
const BYTE_ORDER_MARK = [0xef, 0xbb, 0xbf];
const VALID_WORD = /^(?:true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)$/;
/** A scan that fails is wasted, and each level of a value that outruns the piece would waste one. */
const FAILED_SCANS_PER_PIECE = 32;

const IS_HEX = byteClass(/[0-9a-fA-F]/);

interface Frame {
  branch: Branch;
  result: Record<string, unknown> | unknown[];
  key: string;
  count: number;
}

/** A push parser that validates all of its input and builds only the selected parts. */
export class JsonReader {
  private state = VALUE;
  /** The opening brackets of the containers that enclose the current byte. */
  private readonly open: number[] = [];
  /** The enclosing containers that are selected. They are always the outermost ones. */
  private readonly frames: Frame[] = [];
  private capture: Capture | undefined;
  private convert: Branch['convert'];
  private readonly decoder = new Decoder();
  private scansLeft = 0;
  private inKey = false;
  private hexLeft = 0;
  private word = '';
  private offset = 0;
  private result: unknown;

  constructor(private readonly selector: Selector) {}

  write(piece: Uint8Array): void {
    const bytes = Buffer.from(piece.buffer, piece.byteOffset, piece.length);
    const words = new DataView(piece.buffer, piece.byteOffset, piece.length);
    const end = bytes.length;
    this.scansLeft = FAILED_SCANS_PER_PIECE;
    let at = 0;
    while (at < end) {
      const byte = bytes[at] as number;
      if (this.state === STRING) {
        at = skipText(bytes, words, at);
        if (at < end) at = this.stringStop(bytes, at);
      } else if (this.state === WORD) {
        const start = at;
        while (at < end && IS_WORD[bytes[at] as number]) at++;
        this.word += bytes.toString('latin1', start, at);
        if (at < end) this.endWord(bytes, at);
      } else if (this.state >= ESCAPE) {
        this.escape(byte, at++);
      } else if (IS_SPACE[byte]) {
        at++;
      } else {
        at = this.token(bytes, words, at, byte);
      }
    }
    this.capture?.add(bytes, end);
    this.offset += end;
  }

  end(): unknown {
    if (this.state === WORD && this.open.length === 0) this.endWord(Buffer.alloc(0), 0);
    if (this.state !== SEPARATOR || this.open.length > 0) {
      throw new JsonSyntaxError(
        this.offset === 0 ? 'it is empty' : `it is truncated: it ends after ${this.offset} bytes`,
      );
    }
    return this.result;
  }

  /** Returns the place to go on from. */
  private token(bytes: Buffer, words: DataView, at: number, byte: number): number {
    const { state, open } = this;
    const closes = open.length > 0 && byte === (open[open.length - 1] as number) + 2;
    if (closes && (state === SEPARATOR || state === FIRST_KEY || state === FIRST_VALUE)) {
      const frame = this.frames.length === open.length ? this.frames.pop() : undefined;
      open.pop();
      if (frame) this.deliver(frame.result);
      this.endValue(bytes, at + 1);
    } else if (state === SEPARATOR) {
      if (byte !== 0x2c || open.length === 0) this.fail(at);
      this.state = open[open.length - 1] === OPEN_OBJECT ? KEY : VALUE;
    } else if (state === COLON) {
      if (byte !== 0x3a) this.fail(at);
      this.state = VALUE;
    } else if (state === KEY || state === FIRST_KEY) {
      if (byte !== QUOTE) this.fail(at);
      return this.beginKey(bytes, words, at);
    } else if (open.length > 0 || BYTE_ORDER_MARK[this.offset + at] !== byte) {
      return this.beginValue(bytes, words, at, byte);
    }
    return at + 1;
  }

  private beginKey(bytes: Buffer, words: DataView, at: number): number {
    const frame = this.frames.length === this.open.length ? this.frames[this.frames.length - 1] : undefined;
    const end = scanString(bytes, words, at);
    if (end >= 0) {
      if (frame) frame.key = this.decoder.decode('keep', bytes, at, end) as string;
      this.state = COLON;
      return end;
    }
    if (frame) this.capture = new Capture('keep', at);
    this.inKey = true;
    this.state = STRING;
    return at + 1;
  }

  private beginValue(bytes: Buffer, words: DataView, at: number, byte: number): number {
    const isContainer = byte === OPEN_OBJECT || byte === OPEN_ARRAY;
    const selector = this.frames.length === this.open.length ? this.select() : undefined;
    if (typeof selector === 'object' && isContainer) {
      this.frames.push({ branch: selector, result: byte === OPEN_ARRAY ? [] : Object.create(null), key: '', count: 0 });
    } else {
      const kind = typeof selector === 'object' ? (selector.convert ? 'raw' : (selector.scalar ?? 'keep')) : selector;
      if (kind) this.convert = typeof selector === 'object' ? selector.convert : undefined;
      const end =
        isContainer && this.scansLeft <= 0 ? -1 : scanValue(bytes, words, at, DEEPEST_JSON - this.open.length);
      if (end >= 0) {
        this.state = SEPARATOR;
        if (kind) this.deliverDecoded(this.decoder.decode(kind, bytes, at, end));
        return end;
      }
      this.scansLeft--;
      if (kind) this.capture = new Capture(kind, at);
    }
    if (isContainer) {
      if (this.open.length >= DEEPEST_JSON)
        throw new JsonSyntaxError(`it is nested more than ${DEEPEST_JSON} levels deep at byte ${this.offset + at}`);
      this.open.push(byte);
      this.state = byte === OPEN_OBJECT ? FIRST_KEY : FIRST_VALUE;
    } else if (byte === QUOTE) {
      this.state = STRING;
    } else {
      if (!IS_WORD[byte]) this.fail(at);
      this.word = String.fromCharCode(byte);
      this.state = WORD;
    }
    return at + 1;
  }

  private select(): Selector | undefined {
    const frame = this.frames.at(-1);
    if (!frame) return this.selector;
    if (Array.isArray(frame.result)) frame.key = String(frame.count++);
    return frame.branch.member(frame.key, frame.result as Record<string, unknown>);
  }

  /** Handles the byte at which `skipText` stopped, and returns the place after it. */
  private stringStop(bytes: Buffer, at: number): number {
    if (bytes[at] === BACKSLASH) {
      this.state = ESCAPE;
    } else if (bytes[at] !== QUOTE) {
      this.fail(at);
    } else if (this.inKey) {
      this.inKey = false;
      this.state = COLON;
      if (this.frames.length === this.open.length)
        (this.frames.at(-1) as Frame).key = this.endCapture(bytes, at + 1) as string;
    } else {
      this.endValue(bytes, at + 1);
    }
    return at + 1;
  }

  private escape(byte: number, at: number): void {
    if (this.state === HEX) {
      if (!IS_HEX[byte]) this.fail(at);
      if (--this.hexLeft === 0) this.state = STRING;
    } else if (byte === 0x75) {
      this.state = HEX;
      this.hexLeft = 4;
    } else {
      if (!IS_SHORT_ESCAPE[byte]) this.fail(at);
      this.state = STRING;
    }
  }

  private endWord(bytes: Buffer, at: number): void {
    if (!VALID_WORD.test(this.word)) this.fail(at - this.word.length);
    this.endValue(bytes, at);
  }

  private endValue(bytes: Buffer, at: number): void {
    this.state = SEPARATOR;
    if (this.capture && this.frames.length === this.open.length) this.deliverDecoded(this.endCapture(bytes, at));
  }

  private endCapture(bytes: Buffer, at: number): unknown {
    const capture = this.capture as Capture;
    this.capture = undefined;
    return capture.finish(this.decoder, bytes, at);
  }

  private deliverDecoded(value: unknown): void {
    this.deliver(this.convert ? this.convert(value as string) : value);
  }

  private deliver(value: unknown): void {
    const frame = this.frames.at(-1);
    if (!frame) this.result = value;
    else if (frame.branch.emit) frame.branch.emit(value as never, frame.key);
    else if (Array.isArray(frame.result)) frame.result.push(value);
    else frame.result[frame.key] = value;
  }

  /** Says where, never what: the input holds secrets. */
  private fail(at: number): never {
    throw new JsonSyntaxError(`it is not valid JSON at byte ${this.offset + at}`);
  }
}
