import { BatonError } from '../../../base/errors.ts';
import { closest, printable } from '../../../base/text.ts';
import type { Logger } from '../../../runtime/logger.ts';

export type Path = readonly (string | number)[];
export type Mapping = Record<string, unknown>;

/** The document that a field is part of. */
export interface FieldSource {
  /** The file and line of a field. */
  place(path: Path): string;
  /** The document again, with a `TypedNumber` for each decimal number. */
  typed: unknown;
  log: Logger;
}

/** A value of the input that knows its name and its line, so that every complaint can give both. */
export class Field {
  constructor(
    readonly value: unknown,
    private readonly path: Path,
    private readonly origin: FieldSource,
  ) {}

  get isSet(): boolean {
    return this.value !== undefined && this.value !== null;
  }

  get name(): string {
    const steps = this.path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`));
    return printable(steps.join('').replace(/^\./, '')) || 'the document';
  }

  get typed(): unknown {
    return this.path.reduce((value, step) => (value as Mapping | undefined)?.[step], this.origin.typed);
  }

  get(key: string): Field {
    return new Field(this.mapping()?.[key], [...this.path, key], this.origin);
  }

  keys(): string[] {
    return Object.keys(this.mapping() ?? {});
  }

  /** Refuses any other key, so that a typing slip is not dropped. */
  only(known: readonly string[]): this {
    const stray = this.keys().find((key) => !known.includes(key));
    if (stray === undefined) return this;
    const guess = closest(stray, known);
    const advice = known.length < 8 ? `Use ${known.join(', ')}.` : 'Remove it.';
    throw this.get(stray).fault(`is not a supported field. ${guess ? `Did you mean "${guess}"?` : advice}`);
  }

  items(): Field[] {
    if (!this.isSet) return [];
    if (!Array.isArray(this.value)) throw this.fault('must be a list.');
    return this.value.map((item, index) => new Field(item, [...this.path, index], this.origin));
  }

  mapping(): Mapping | undefined {
    if (!this.isSet) return undefined;
    if (typeof this.value !== 'object' || Array.isArray(this.value)) throw this.fault('must be a mapping.');
    return this.value as Mapping;
  }

  /** A mapping of strings, as labels are. */
  strings(): Record<string, string> {
    return Object.fromEntries(this.keys().map((key) => [key, this.get(key).optionalText() ?? '']));
  }

  /** Blank text counts as none. */
  optionalText(): string | undefined {
    if (!this.isSet) return undefined;
    if (typeof this.value === 'string') return this.value.trim() === '' ? undefined : this.value;
    throw this.fault(typeof this.value === 'object' ? 'must be a string.' : 'must be a string. Put it in quotes.');
  }

  text(): string {
    const text = this.optionalText();
    if (text === undefined) throw this.fault(`is ${this.value === undefined ? 'missing' : 'blank'}. Give it a value.`);
    return text;
  }

  matching(pattern: RegExp, expects: string): string {
    if (!pattern.test(this.text())) throw this.fault(`is invalid. It takes ${expects}.`);
    return this.text();
  }

  flag(): boolean {
    if (this.isSet && typeof this.value !== 'boolean') throw this.fault('must be true or false, without quotes.');
    return this.value === true;
  }

  count(): number | undefined {
    if (!this.isSet) return undefined;
    if (!Number.isSafeInteger(this.value) || (this.value as number) < 0) throw this.fault('must be a whole number.');
    return this.value as number;
  }

  /** `problem` continues a sentence that starts with the field's name. */
  fault(problem: string): BatonError {
    return new BatonError('invalid-resource', this.about(problem));
  }

  warn(problem: string): void {
    this.origin.log.warn(this.about(problem));
  }

  private about(problem: string): string {
    return `${this.origin.place(this.path)}: ${this.name} ${printable(problem)}`;
  }
}

/** Refuses the second of two fields that say the same. */
export function requireDistinct(fields: readonly Field[], meaning = (field: Field): string => field.text()): void {
  const seen = new Map<string, Field>();
  for (const field of fields) {
    const first = seen.get(meaning(field));
    if (first) throw field.fault(`is a duplicate: ${first.name} is "${meaning(field)}" too. Change or remove one.`);
    seen.set(meaning(field), field);
  }
}
