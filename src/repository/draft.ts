import { version } from '../../package.json';
import { toArray, within } from '../base/async.ts';
import { BatonError, messageOf, unavailable } from '../base/errors.ts';
import { type Bytes, randomId } from '../base/files.ts';
import { log } from '../cli/terminal/terminal.ts';
import { stop } from '../runtime/stop.ts';
import type { Store } from '../store/store.ts';
import { type Keyring, sealerFor, type Transform } from './encryption.ts';
import { type Entry, listEntries, reloadEntry, statusOf } from './entries.ts';
import { dataPrefix, recordKey, type Slot, slotId, timeOfSlot } from './layout.ts';
import { writePart } from './parts.ts';
import { createOwn, encodeDocument, writeRecord } from './records.ts';
import { FORMAT, type Manifest } from './schema.ts';
import { digestOf, type PartName, StoredPlan } from './stored-plan.ts';

export type Description = Omit<Manifest, 'format' | 'tfbaton' | 'stack' | 'id' | 'createdAt' | 'parts'>;

const MOST_HISTORY = 200;
const CLEAN_UP_MS = 10_000;

/** A plan on its way into the store: parts first, then the manifest, then a verdict. */
export class Attempt {
  private readonly parts: Manifest['parts'] = {};
  private readonly createdAt = new Date().toISOString();
  private committed = false;

  private constructor(
    private readonly store: Store,
    private readonly slot: Slot,
    private readonly seal: Transform | undefined,
    /** The stack's earlier slots, newest first, back to the last applied plan. */
    readonly history: Entry[],
  ) {}

  /** Marks the start in the store. That proves the store usable, and from now on `latest` means this attempt. */
  static async begin(store: Store, stack: string, recipients: readonly string[]): Promise<Attempt> {
    const seal = await sealerFor(recipients);
    const history: Entry[] = [];
    for await (const entry of listEntries(store, stack)) {
      if (history.push(entry) === MOST_HISTORY || statusOf(entry) === 'applied') break;
    }
    // A later attempt must sort as later even when this machine's clock is behind the last one's.
    const time = Math.max(Date.now(), history[0] ? timeOfSlot(history[0]) + 1 : 0);
    const slot = { stack, id: slotId(time, randomId()) };
    await writeRecord(store, slot, 'started');
    return new Attempt(store, slot, seal, history);
  }

  async add(name: PartName, source: Bytes): Promise<void> {
    this.parts[name] = await writePart(this.store, dataPrefix(this.slot) + name, source, this.seal);
  }

  /** Writes the manifest. The plan is then readable, but not applicable until it has a verdict. */
  async commit(description: Description, keyring: Keyring): Promise<StoredPlan> {
    const { store, slot, createdAt, parts } = this;
    const manifest: Manifest = { format: FORMAT, tfbaton: version, ...slot, createdAt, ...description, parts };
    const bytes = encodeDocument(manifest);
    await createOwn(store, recordKey(slot, `${digestOf(bytes)}.manifest`), bytes);
    const entry = await reloadEntry(store, slot);
    if (statusOf(entry) !== 'pending' || !entry.records.has('started')) {
      throw unavailable('swept', 'A prune took this plan for abandoned. Give prune a longer --abandoned-after.');
    }
    this.committed = true;
    return new StoredPlan(store, entry, manifest, keyring);
  }

  /** Ends an attempt that found nothing to do, and stores nothing unless `latest` would then be an outdated plan. */
  async skip(): Promise<void> {
    const previous = this.history[0] && statusOf(this.history[0]);
    if (previous === undefined || previous === 'applied' || previous === 'empty') {
      await this.store.delete(recordKey(this.slot, 'started'));
    } else {
      await writeRecord(this.store, this.slot, 'empty');
    }
  }

  /** Marks the attempt as failed and erases its chunks. If the store does not allow that, prune does it later. */
  async abort(cause: unknown): Promise<void> {
    if (this.committed) return;
    stop.finish();
    const erase = async (): Promise<void> => {
      const reason = cause instanceof BatonError ? cause.code : 'internal-error';
      // On a full volume there is no room for the record until the chunks are gone.
      const marked = await writeRecord(this.store, this.slot, 'aborted', { reason }).catch(() => false);
      const { digest } = await reloadEntry(this.store, this.slot);
      if (digest) await this.store.delete(recordKey(this.slot, `${digest}.manifest`));
      for (const { key } of await toArray(this.store.list(dataPrefix(this.slot)))) await this.store.delete(key);
      if (!marked) await writeRecord(this.store, this.slot, 'aborted', { reason });
    };
    await within(CLEAN_UP_MS, erase()).catch((error) =>
      log.debug(`The upload was left for prune: ${messageOf(error)}`),
    );
  }
}
