import { awaitedLater } from '../../base/async.ts';
import { stampOf, statIfPresent } from '../../base/files.ts';
import { memoryToRead } from '../../engine/memory.ts';
import { isWholeZip } from '../../engine/plan-file.ts';
import type { Host } from '../../runtime/host.ts';

/**
 * The engine saves its plan and then spends seconds printing it, on one core. `show -json` can run on another meanwhile,
 * if there is memory for both.
 */
export class EarlyShow {
  private started: { stamp: string; json: Promise<string> } | undefined;

  constructor(
    private readonly host: Pick<Host, 'availableMemory'>,
    private readonly planFile: string,
    private readonly show: () => Promise<string>,
  ) {}

  startIfReady(): void {
    const size = this.started ? 0 : (statIfPresent(this.planFile)?.size ?? 0);
    if (!isWholeZip(this.planFile, size)) return;
    if (this.host.availableMemory() < memoryToRead(size)) return;
    this.started = { stamp: this.stamp(), json: awaitedLater(this.show()) };
  }

  /** Call it once the engine's plan has ended. An early result counts only if the file has not changed since. */
  async result(): Promise<string> {
    if (this.started?.stamp === this.stamp()) return this.started.json;
    await this.settled();
    return this.show();
  }

  async settled(): Promise<void> {
    await Promise.allSettled([this.started?.json]);
  }

  private stamp(): string {
    const stats = statIfPresent(this.planFile);
    return stats ? stampOf(stats) : '';
  }
}
