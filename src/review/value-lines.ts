import { printable } from '../base/text.ts';

/** One difference within a resource. Both sides are text for people: cut, and with secrets hidden. */
export interface ValueLine {
  path: string;
  /** Absent on the side that has nothing at this path. */
  before?: string;
  after?: string;
}

/** The old and new values of one change. */
export interface ValueChanges {
  lines: ValueLine[];
  /** Says what was cut, if anything was. */
  note?: string;
}

/** The lines of a unified diff, each safe to print. */
export function signedLines({ lines, note }: ValueChanges): [sign: '-' | '+' | '#', text: string][] {
  const signed: ['-' | '+' | '#', string][] = [];
  for (const { path, before, after } of lines) {
    if (before !== undefined) signed.push(['-', printable(`${path} = ${before}`)]);
    if (after !== undefined) signed.push(['+', printable(`${path} = ${after}`)]);
  }
  return note ? [...signed, ['#', note]] : signed;
}
