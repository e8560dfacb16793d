import { sleep, within } from '../../base/async.ts';
import { messageOf } from '../../base/errors.ts';
import type { Bytes } from '../../base/files.ts';
import { formatDuration } from '../../base/units.ts';
import { log } from '../../cli/terminal/terminal.ts';
import { Keyring } from '../../repository/encryption.ts';
import type { Result } from '../../repository/schema.ts';
import { type Attachment, StoredPlan } from '../../repository/stored-plan.ts';
import { stop } from '../../runtime/stop.ts';
import type { Settings } from '../../settings/settings.ts';
import { StoreError, wrapStore } from '../../store/store.ts';

const PAUSE_MS = 1000;
/** Even after the deadline every call is made once. A volume with no room for the state may have room for a result. */
const LAST_CHANCE_MS = 5000;

/** Records what an apply did. The work is done and cannot be undone, so it outlasts a store outage where it can. */
export class Recorder {
  /** What could not be stored. */
  readonly lost: string[] = [];
  private readonly plan: StoredPlan;
  /** Set while the store is failing, so that a large upload to a slow but working store is never cut short. */
  private deadline: number | undefined;
  private forced = false;

  constructor(
    { store, entry, manifest }: StoredPlan,
    private readonly attempt: number,
    private readonly settings: Pick<Settings, 'rescueTimeout' | 'encryptTo'>,
  ) {
    // Single calls are repeated, never a whole part: encrypting it again would outdate a record that did arrive.
    const persistent = wrapStore(store, (call) => this.persist(call));
    this.plan = new StoredPlan(persistent, entry, manifest, new Keyring());
    stop.onRequest((forced) => {
      this.forced ||= forced;
    });
  }

  result(fields: Omit<Result, 'at' | 'user' | 'host' | 'token' | 'ref'>): Promise<boolean> {
    return this.report('result', this.plan.record(`result-${this.attempt}-${fields.outcome}`, fields));
  }

  attach(name: Attachment, source: () => Bytes): Promise<boolean> {
    return this.report(name, this.plan.attach(this.attempt, name, source(), this.settings.encryptTo));
  }

  private get isOverdue(): boolean {
    return this.forced || Date.now() >= (this.deadline ?? Number.POSITIVE_INFINITY);
  }

  private async report(what: string, writing: Promise<unknown>): Promise<boolean> {
    try {
      await writing;
      return true;
    } catch (error) {
      log.error(`The ${what} of ${this.plan.ref} was not recorded: ${messageOf(error)}`);
      this.lost.push(what);
      return false;
    }
  }

  private async persist<T>(call: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        const answer = await this.unlessOverdue(call());
        this.deadline = undefined;
        return answer;
      } catch (error) {
        if (!(error instanceof StoreError) || error.kind === 'unsupported') throw error;
        if (this.deadline === undefined) {
          const { rescueTimeout } = this.settings;
          this.deadline = Date.now() + rescueTimeout;
          log.warn(`Cannot record the apply yet; trying for ${formatDuration(rescueTimeout)} more. ${error.message}`);
        }
        if (this.isOverdue) throw error;
        await sleep(Math.min(PAUSE_MS, this.deadline - Date.now()));
      }
    }
  }

  private async unlessOverdue<T>(work: Promise<T>): Promise<T> {
    const settled = Promise.allSettled([work]);
    for (let patience = LAST_CHANCE_MS; !(await within(patience, settled)); patience = PAUSE_MS) {
      if (this.isOverdue) throw new StoreError('transient', `The store ${this.plan.store.url} is still not answering.`);
    }
    return work;
  }
}
