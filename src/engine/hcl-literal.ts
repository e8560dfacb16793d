/** A number with its digits as they were typed, since `1.10` and a 20-digit id do not survive as floats. */
export class TypedNumber {
  constructor(readonly digits: string) {}

  /** Where it must pass through plain JSON, a string keeps the digits. */
  toJSON(): string {
    return this.digits;
  }
}

/** Writes data as an HCL expression, in which no string is read as a template. */
export function hclLiteral(value: unknown): string {
  if (value instanceof TypedNumber) return value.digits;
  if (typeof value === 'bigint') return String(value);
  if (Array.isArray(value)) return `[${value.map(hclLiteral).join(',')}]`;
  if (typeof value !== 'object' || value === null || value instanceof Date) {
    return JSON.stringify(value ?? null).replace(/([$%])\{/g, '$1$1{');
  }
  const members = Object.entries(value).map(([key, member]) => `${hclLiteral(key)}:${hclLiteral(member)}`);
  return `{${members.join(',')}}`;
}
