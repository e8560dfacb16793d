import { allFinished } from '../base/async.ts';
import { damaged, notFound } from '../base/errors.ts';
import type { Bytes } from '../base/files.ts';
import { sha256 } from '../base/hash.ts';
import type { Store } from '../store/store.ts';
import { type Keyring, sealerFor } from './encryption.ts';
import { type Entry, lastRealTry, reloadEntry, type Status, statusOf } from './entries.ts';
import { dataPrefix, recordKey } from './layout.ts';
import { type LocatedPart, readPart, verifyPart, writePart } from './parts.ts';
import { decodeDocument, LARGEST_DOCUMENT, readRecord, writeRecord } from './records.ts';
import { refOf } from './refs.ts';
import { attachmentSchema, type Manifest, manifestSchema, type Note, noteSchema } from './schema.ts';

/** Parts that an apply adds to a plan. */
export type Attachment = 'apply-log' | 'errored-state' | 'outputs' | 'applied-values';
export type PartName = 'plan' | 'json' | 'text' | 'summary' | 'workspace' | 'data-dir' | Attachment;

export function digestOf(manifest: Buffer): string {
  return sha256(manifest).slice(0, 32);
}

/** A plan whose manifest has been checked against its ref. */
export class StoredPlan {
  readonly ref: string;

  constructor(
    readonly store: Store,
    public entry: Entry,
    readonly manifest: Manifest,
    private readonly keyring: Keyring,
  ) {
    this.ref = refOf(entry);
  }

  static async open(store: Store, entry: Entry, keyring: Keyring): Promise<StoredPlan> {
    if (!entry.digest) {
      throw damaged('damaged', `The manifest of ${refOf(entry).replace(/-missing$/, '')} is missing. Plan again.`);
    }
    const key = recordKey(entry, `${entry.digest}.manifest`);
    const bytes = await store.get(key, LARGEST_DOCUMENT);
    const manifest = decodeDocument(key, bytes, manifestSchema);
    if (digestOf(bytes as Buffer) !== entry.digest || manifest.stack !== entry.stack || manifest.id !== entry.id) {
      throw damaged('damaged', `The manifest of ${refOf(entry)} does not match that ref: it was altered. Plan again.`);
    }
    return new StoredPlan(store, entry, manifest, keyring);
  }

  get status(): Status {
    return statusOf(this.entry);
  }

  async reload(): Promise<void> {
    this.entry = await reloadEntry(this.store, this.entry);
  }

  has(name: PartName): boolean {
    return name in this.manifest.parts || this.entry.records.has(this.attachmentRecord(name));
  }

  /** Streams a part, verified. An attachment comes from the last try at applying. */
  async *read(name: PartName): AsyncGenerator<Buffer> {
    const located = await this.locate(name);
    yield* readPart(
      this.store,
      located,
      located.part.encryption && (await this.keyring.opener(this.ref, this.manifest.recipients)),
    );
  }

  /** Checks the hashes of the manifest's parts, apart from those that the caller reads anyway. */
  async verify(except: readonly PartName[] = []): Promise<void> {
    const names = Object.keys(this.manifest.parts).filter((name) => !except.includes(name as PartName));
    await allFinished(names.map(async (name) => verifyPart(this.store, await this.locate(name as PartName))));
  }

  /** Reads the attachment that a `part-<try>-<name>` record describes. */
  async locateAttachment(record: string): Promise<LocatedPart> {
    const { part, ref } = await readRecord(this.store, this.entry, record, attachmentSchema);
    this.checkOwnership(record, ref);
    return { prefix: dataPrefix(this.entry) + record.replace(/^part-/, 'try-'), part };
  }

  /** Adds a part, encrypted to the plan's recipients and to `alsoFor`. */
  async attach(attempt: number, name: Attachment, source: Bytes, alsoFor: readonly string[]): Promise<void> {
    const seal = await sealerFor([...new Set([...(this.manifest.recipients ?? []), ...alsoFor])]);
    const part = await writePart(this.store, `${dataPrefix(this.entry)}try-${attempt}-${name}`, source, seal);
    await this.record(`part-${attempt}-${name}`, { part });
  }

  /** Writes a record about this exact plan. False means that one of that name was there already. */
  async record(name: string, fields: object = {}): Promise<boolean> {
    const created = await writeRecord(this.store, this.entry, name, { ref: this.ref, ...fields });
    this.entry.records.add(name);
    return created;
  }

  async note(name: string): Promise<Note | undefined> {
    if (!this.entry.records.has(name)) return undefined;
    const note = await readRecord(this.store, this.entry, name, noteSchema);
    this.checkOwnership(name, note.ref);
    return note;
  }

  private checkOwnership(record: string, ref: string | undefined): void {
    if (ref === this.ref) return;
    throw damaged('damaged', `The "${record}" record beside ${this.ref} was written for another plan. Plan again.`);
  }

  private attachmentRecord(name: PartName): string {
    return `part-${lastRealTry(this.entry)}-${name}`;
  }

  private async locate(name: PartName): Promise<LocatedPart> {
    const part = this.manifest.parts[name];
    if (part) return { prefix: dataPrefix(this.entry) + name, part };
    if (this.has(name)) return this.locateAttachment(this.attachmentRecord(name));
    const why =
      this.manifest.valuesWithheld && name !== 'errored-state'
        ? 'The engine encrypted this plan, so its values were not stored. Plan with --encrypt-to or --store-clear-text.'
        : `Its status is ${this.status}, and it holds: ${Object.keys(this.manifest.parts).join(', ')}.`;
    throw notFound('part-not-found', `${this.ref} has no "${name}" part. ${why}`);
  }
}
