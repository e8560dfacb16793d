import { sha256 } from '../../../base/hash.ts';
import type { Field } from './field.ts';

export const LONGEST = {
  /** Also a Job's name, which its pods carry as a label. */
  label: 63,
  /** Its Jobs' names are eleven characters longer. */
  cronJob: 52,
  object: 253,
  stack: 200,
};

export function digest(value: unknown): string {
  return sha256(JSON.stringify(value)).slice(0, 8);
}

/** `name` and `suffix` in at most `longest` characters. A name that is cut ends in its hash, and so stays distinct. */
export function fitted(name: string, longest: number, suffix = ''): string {
  if (name.length + suffix.length <= longest) return name + suffix;
  const tail = `-${digest(name)}${suffix}`;
  return name.slice(0, longest - tail.length).replace(/[^a-zA-Z0-9]+$/, '') + tail;
}

/** The name of a volume or a namespace. */
export function labelName(field: Field): string {
  return field.matching(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, 'up to 63 lower-case letters, digits and dashes');
}

/** The name of most other objects. */
export function objectName(field: Field): string {
  const pattern = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
  return field.matching(pattern, 'lower-case letters, digits, dashes and dots');
}
