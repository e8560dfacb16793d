import { onAbort } from './async.ts';

/** Bounds what work that runs side by side may hold in all, such as requests or bytes. Work starts in the order of asking. */
export class Budget {
  private spent = 0;
  private readonly waiting = new Set<{ cost: number; start(): void }>();

  constructor(private readonly total: number) {}

  /** Does the work once its cost fits. Work that costs more than the whole budget runs alone. */
  async spend<T>(cost: number, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    if (this.waiting.size === 0 && this.fits(cost)) this.spent += cost;
    else await this.awaitTurn(cost, signal);
    try {
      return await work();
    } finally {
      this.spent -= cost;
      this.startWhatFits();
    }
  }

  private awaitTurn(cost: number, signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const waiter = {
        cost,
        start(): void {
          unlisten();
          resolve();
        },
      };
      const unlisten = onAbort(signal, () => {
        this.waiting.delete(waiter);
        reject(signal.reason);
        this.startWhatFits();
      });
      this.waiting.add(waiter);
    });
  }

  private startWhatFits(): void {
    for (const waiter of this.waiting) {
      if (!this.fits(waiter.cost)) return;
      this.waiting.delete(waiter);
      this.spent += waiter.cost;
      waiter.start();
    }
  }

  private fits(cost: number): boolean {
    return this.spent === 0 || this.spent + cost <= this.total;
  }
}
