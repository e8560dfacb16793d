import { plural } from '../../base/units.ts';
import type { ValueChanges, ValueLine } from '../value-lines.ts';
import { differingPairs } from './align.ts';
import type { DocumentReader } from './documents.ts';
import type { MarkedValues } from './secrets.ts';
import { isContainer, memberOf, Opaque, SENSITIVE, TOO_LONG, UNKNOWN } from './sides.ts';

const LONGEST_VALUE = 200;
const LONGEST_KEY = 100;
/** How much that two long strings have in common is shown before the first difference. */
const LEAD_IN = 40;
const DEEPEST = 64;
const UNKNOWNS_PER_LINE = 6;

/** Collects the differences within one change. Every value that a view shows leaves through here. */
export class Comparison {
  private readonly lines: ValueLine[] = [];
  private isCut = false;

  constructor(
    private readonly secrets: MarkedValues,
    private readonly documentIn: DocumentReader,
    private readonly mostLines: number,
  ) {}

  addAttributes(attributes: Iterable<[name: string, before: unknown, after: unknown]>, prefix = ''): void {
    // A new resource has dozens of attributes that are not yet known. They share a line, so that the others have room.
    const unknown: string[] = [];
    try {
      for (const [name, before, after] of attributes) {
        const path = prefix + keyText(name).replace(/^\./, '');
        // An attribute that is null is one that is not set.
        if ((before ?? null) === null && after instanceof Opaque && after.label === UNKNOWN) unknown.push(path);
        else this.compare(path, before ?? undefined, after ?? undefined, 0);
        if (this.isCut) return;
      }
      for (let at = 0; at < unknown.length; at += UNKNOWNS_PER_LINE)
        this.add({ path: unknown.slice(at, at + UNKNOWNS_PER_LINE).join(', '), after: UNKNOWN });
    } catch (error) {
      // A value can nest deeper than the stack allows.
      if (!(error instanceof RangeError)) throw error;
      this.isCut = true;
    }
  }

  /** Undefined if there is nothing to say. */
  result(isIncomplete: boolean): ValueChanges | undefined {
    if (this.isCut || isIncomplete)
      return { lines: this.lines, note: `Cut after ${plural(this.lines.length, 'value')}; more may differ.` };
    return this.lines.length > 0 ? { lines: this.lines } : undefined;
  }

  private compare(path: string, before: unknown, after: unknown, depth: number): void {
    if (this.isCut || isSame(before, after)) return;
    if (this.holdsSecret(before) || this.holdsSecret(after)) this.addHidden(path, before, after, SENSITIVE);
    else if (depth > DEEPEST) this.addHidden(path, before, after, TOO_LONG);
    else if (isFilled(before) || isFilled(after)) this.compareContainers(path, before, after, depth + 1);
    else if (!this.compareWithinStrings(path, before, after, depth + 1)) this.addScalars(path, before, after);
  }

  private compareContainers(path: string, before: unknown, after: unknown, depth: number): void {
    if (before !== undefined && after !== undefined && shapeOf(before) !== shapeOf(after)) {
      const opaque = [before, after].find((side) => side instanceof Opaque && side.label === TOO_LONG);
      if (opaque) this.addHidden(path, before, after, TOO_LONG);
      else {
        this.compare(path, before ?? undefined, undefined, depth);
        this.compare(path, undefined, after ?? undefined, depth);
      }
    } else if (Array.isArray(before ?? after)) {
      const [a = [], b = []] = [before, after] as (unknown[] | undefined)[];
      for (const [from, to] of differingPairs(a.map(identityOf), b.map(identityOf)))
        this.compare(`${path}[${to ?? from}]`, a[from ?? -1], b[to ?? -1], depth);
    } else {
      for (const key of Object.keys({ ...(before as object), ...(after as object) })) {
        const [a, b] = [memberOf(before, key), memberOf(after, key)];
        // Within a block that comes or goes whole, what is not set is only noise.
        if (this.isCut || isSame(a, b) || ((!before || !after) && (a ?? b ?? null) === null)) continue;
        if (this.secrets.areIn(key)) this.addHidden(`${path}[${SENSITIVE}]`, a, b, SENSITIVE);
        else this.compare(path + keyText(key), a, b, depth);
      }
    }
  }

  /** Goes into JSON, YAML and texts of several lines. False if these are no such strings. */
  private compareWithinStrings(path: string, before: unknown, after: unknown, depth: number): boolean {
    if (![before, after].every((side) => side === undefined || typeof side === 'string')) return false;
    const texts = [before, after] as (string | undefined)[];
    const count = this.lines.length;
    const documents = texts.map((text) => (text === undefined ? undefined : this.documentIn(text)));
    if (documents.every((document, side) => document || texts[side] === undefined)) {
      this.compare(path, documents[0], documents[1], depth);
      if (this.lines.length === count) this.add({ path, after: '(the same data, written differently)' });
      return true;
    }
    // A secret that only decoding shows would be printed with the text.
    if (documents.some((document) => this.holdsSecretAnywhere(document))) {
      this.addHidden(path, before, after, SENSITIVE);
      return true;
    }
    if (!texts.some((text) => text?.includes('\n'))) return false;
    const hasFinalBreak = texts.every((text) => text?.endsWith('\n') ?? true);
    const [a = [], b = []] = texts.map((text) => text?.slice(0, hasFinalBreak ? -1 : undefined).split('\n'));
    for (const [from, to] of differingPairs(a, b)) {
      if (!this.isCut) this.addScalars(`${path}:${(to ?? from ?? 0) + 1}`, a[from ?? -1], b[to ?? -1]);
    }
    return true;
  }

  private holdsSecret(value: unknown): boolean {
    if (value instanceof Opaque) return /^[-\d]/.test(value.label) && this.secrets.areIn(value.label);
    return (typeof value === 'string' || typeof value === 'number') && this.secrets.areIn(String(value));
  }

  private holdsSecretAnywhere(value: unknown): boolean {
    const inner = typeof value === 'string' ? this.documentIn(value) : value;
    return (
      this.holdsSecret(value) ||
      (isContainer(inner) &&
        (Array.isArray(inner) ? inner : Object.entries(inner).flat()).some((part) => this.holdsSecretAnywhere(part)))
    );
  }

  private addHidden(path: string, before: unknown, after: unknown, label: string): void {
    const shown = (side: unknown): string | undefined =>
      side === undefined ? undefined : side instanceof Opaque && side.label[0] === '(' ? side.label : label;
    this.add({ path, before: shown(before), after: shown(after) });
  }

  private addScalars(path: string, before: unknown, after: unknown): void {
    let common = 0;
    if (typeof before === 'string' && typeof after === 'string')
      while (common < before.length && before[common] === after[common]) common++;
    const from = common > LONGEST_VALUE - LEAD_IN ? common - LEAD_IN : 0;
    this.add({ path, before: scalarText(before, from), after: scalarText(after, from) });
  }

  private add(line: ValueLine): void {
    if (this.lines.length < this.mostLines) this.lines.push(line);
    else this.isCut = true;
  }
}

function scalarText(value: unknown, from: number): string | undefined {
  if (value instanceof Opaque) return value.label.length > LONGEST_VALUE ? TOO_LONG : value.label;
  if (typeof value !== 'string' || (from === 0 && value.length <= LONGEST_VALUE)) return JSON.stringify(value);
  const end = Math.min(value.length, from + LONGEST_VALUE);
  return `${JSON.stringify(value.slice(from, end))} (cut: characters ${from + 1} to ${end} of ${value.length})`;
}

function keyText(key: string): string {
  if (key.length > LONGEST_KEY) return `[${JSON.stringify(key.slice(0, LONGEST_KEY))}…]`;
  return /^[A-Za-z_][\w-]*$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
}

function isFilled(value: unknown): boolean {
  return isContainer(value) && Object.keys(value).length > 0;
}

function shapeOf(value: unknown): string {
  return Array.isArray(value) ? 'list' : isContainer(value) ? 'object' : 'scalar';
}

function identityOf(value: unknown): string {
  return JSON.stringify(value) ?? '';
}

function isSame(a: unknown, b: unknown): boolean {
  return a === b || (a instanceof Opaque && b instanceof Opaque && a.identity === b.identity);
}
