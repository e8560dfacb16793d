export type Fields = Record<string, unknown>;

export interface KubernetesObject extends Fields {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string };
}

/** The resource has no faithful form as a Kubernetes object. The message says why, and holds no value. */
export class Unsupported extends Error {}

/** The message lists the attributes that the plan does not know. */
export class StillUnknown extends Error {}

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** A member of an object or a list, if there is one. */
export function member(value: unknown, key: string | number): unknown {
  return typeof value === 'object' && value !== null && Object.hasOwn(value, key) ? (value as Fields)[key] : undefined;
}

/** The paths that a mask, such as `after_unknown`, marks as true. */
export function marked(mask: unknown, path = ''): string[] {
  if (mask === true) return [path];
  if (typeof mask !== 'object' || mask === null) return [];
  return Object.entries(mask).flatMap(([key, inner]) => marked(inner, step(path, Array.isArray(mask) ? +key : key)));
}

export function step(path: string, key: string | number): string {
  return typeof key === 'number' ? `${path}[${key}]` : path ? `${path}.${key}` : key;
}

/** Kubernetes has 64-bit integers, and a number would round the largest. */
export function exactInteger(value: bigint): number | bigint {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

/** Reads text as Kubernetes reads a field that takes a number or a name, such as a port. */
export function intOrString(text: string): number | string {
  return /^[+-]?\d{1,10}$/.test(text) ? Number(text) : text;
}

/** Orders by code unit, so that no locale changes the output. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}
