import { createHash } from 'node:crypto';

/** The digest of each top-level attribute. */
export type Digests = Record<string, string> | null;

/** What tells one change from another, in about 4 bytes for each attribute. */
export interface Fingerprint {
  /** The attributes' names. Changes of one shape share the list. */
  names: readonly string[];
  /** A SHA-256 that decides whether two changes are equal, then a short hash for each name that says where they differ. */
  fingerprint: string;
}

const WHOLE = 32;
const EACH = 4;

export class Fingerprints {
  private readonly shapes = new Map<string, string[]>();

  /** `sides` are a change's values before, after and unknown. `rest` is whatever else must be equal. */
  of(sides: (Digests | undefined)[], rest: unknown = null): Fingerprint {
    const hashes = new Map<string, number>();
    for (const [index, side] of sides.entries()) {
      // A scalar in place of an object has no attributes.
      if (typeof side !== 'object' || side === null) continue;
      for (const name of Object.keys(side)) {
        const digest = side[name] as string;
        if (digest !== 'null') hashes.set(name, shortHash(digest, (hashes.get(name) ?? 0) + index + 1));
      }
    }
    const bytes = Buffer.allocUnsafe(WHOLE + EACH * hashes.size);
    createHash('sha256')
      .update(JSON.stringify([sides, rest]))
      .digest()
      .copy(bytes);
    let at = WHOLE;
    for (const hash of hashes.values()) at = bytes.writeInt32LE(hash, at);
    return { names: this.shared([...hashes.keys()]), fingerprint: bytes.toString('latin1') };
  }

  private shared(names: string[]): string[] {
    const shape = JSON.stringify(names);
    if (!this.shapes.has(shape)) this.shapes.set(shape, names);
    return this.shapes.get(shape) as string[];
  }
}

/** The attributes in which two changes differ. */
export function differingAttributes(first: Fingerprint, second: Fingerprint): string[] {
  const [a, b] = [first, second].map(({ names, fingerprint }) =>
    Object.fromEntries(names.map((name, index) => [name, fingerprint.substr(WHOLE + EACH * index, EACH)])),
  );
  return differingKeys(a, b).sort();
}

export function differingKeys(first: Digests = null, second: Digests = null): string[] {
  const [a, b] = [first, second].map((side) => (typeof side === 'object' && side) || {}) as [
    NonNullable<Digests>,
    NonNullable<Digests>,
  ];
  const own = (side: NonNullable<Digests>, name: string): string | undefined =>
    Object.hasOwn(side, name) ? side[name] : 'null';
  return [
    ...Object.keys(a).filter((name) => a[name] !== own(b, name)),
    ...Object.keys(b).filter((name) => !Object.hasOwn(a, name) && b[name] !== 'null'),
  ];
}

/** FNV-1a. */
function shortHash(text: string, seed: number): number {
  let hash = Math.imul(0x811c9dc5 ^ seed, 0x9e3779b1);
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return hash;
}
