import type { Branch } from '../base/json-reader.ts';
import { TypedNumber } from './hcl-literal.ts';

/** Selects a whole value. A number that a float would round stays a `TypedNumber`. */
export const EXACT: Branch = {
  member: () => EXACT,
  convert(text) {
    const value = JSON.parse(text);
    return typeof value === 'number' && text.length > 15 && String(value) !== text ? new TypedNumber(text) : value;
  },
};

/** As `JSON.stringify`, for what `EXACT` read: every number keeps its digits. */
export function stringifyExact(value: unknown): string {
  if (value instanceof TypedNumber) return value.digits;
  if (Array.isArray(value)) return `[${value.map(stringifyExact).join(',')}]`;
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  return `{${Object.entries(value)
    .map(([key, member]) => `${JSON.stringify(key)}:${stringifyExact(member)}`)
    .join(',')}}`;
}
