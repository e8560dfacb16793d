import type * as z from 'zod/mini';
import { damaged } from '../base/errors.ts';
import { randomId } from '../base/files.ts';
import { actor } from '../runtime/identity.ts';
import { type Store, StoreError } from '../store/store.ts';
import { recordKey, type Slot } from './layout.ts';
import { FORMAT } from './schema.ts';

export const LARGEST_DOCUMENT = 16 << 20;

export function encodeDocument(document: object): Buffer {
  return Buffer.from(`${JSON.stringify(document, undefined, 1)}\n`);
}

export function decodeDocument<T>(key: string, bytes: Buffer | undefined, schema: z.ZodMiniType<T>): T {
  if (!bytes) throw damaged('damaged', `${key} is missing from the store. Plan again.`);
  let document: { format?: unknown } | undefined;
  try {
    document = JSON.parse(bytes.toString());
  } catch {
    // The schema rejects it below. The parser's own message would quote the bytes.
  }
  if (typeof document?.format === 'number' && document.format > FORMAT) {
    throw damaged(
      'newer-format',
      `${key} is in the newer format ${document.format}, and this release reads format ${FORMAT}. Upgrade tfbaton.`,
    );
  }
  const parsed = schema.safeParse(document);
  if (!parsed.success) throw damaged('damaged', `${key} in the store is damaged. Plan again.`);
  return parsed.data;
}

/** The bytes of a new record: the fields, with who wrote it and when. */
export function stamped(fields: object = {}): Buffer {
  return encodeDocument({ format: FORMAT, at: new Date().toISOString(), ...actor(), token: randomId(), ...fields });
}

/**
 * Creates an object, and says whether the stored one is ours. When a reply is lost, the retry collides with our own
 * first try, so a collision is settled by reading the object back.
 */
export async function createOwn(store: Store, key: string, body: Buffer): Promise<boolean> {
  try {
    if (await store.create(key, body)) return true;
  } catch (error) {
    if (!(error instanceof StoreError) || error.kind !== 'unsupported') throw error;
    // Only a claim needs the guarantee, and apply probes for it first.
    if (!(await store.get(key, body.length))) await store.put(key, body);
  }
  return (await store.get(key, body.length))?.equals(body) ?? false;
}

export function writeRecord(store: Store, slot: Slot, name: string, fields?: object): Promise<boolean> {
  return createOwn(store, recordKey(slot, name), stamped(fields));
}

export async function readRecord<T>(store: Store, slot: Slot, name: string, schema: z.ZodMiniType<T>): Promise<T> {
  const key = recordKey(slot, name);
  return decodeDocument(key, await store.get(key, LARGEST_DOCUMENT), schema);
}
