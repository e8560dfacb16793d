import { constants } from 'node:os';
import { BatonError } from '../base/errors.ts';
import { log } from '../cli/terminal/terminal.ts';

// Wrappers such as npm and timeout pass on a Ctrl-C that the terminal has already delivered.
const ECHO_MS = 250;

/** Called for the first signal, and with `forced` for each deliberate further Ctrl-C. */
type Listener = (forced: boolean) => void;

/** The request to stop this process: SIGTERM, SIGINT or SIGHUP. */
class Stop {
  private readonly listeners = new Set<Listener>();
  private lastCtrlC: number | undefined;
  finishing = false;
  signal: NodeJS.Signals | undefined;

  listen(): void {
    for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP'] as const) process.on(signal, () => this.receive(signal));
  }

  /** Returns the function that removes the listener. */
  onRequest(listener: Listener): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** From here on the process only finishes what it began, so a signal no longer cancels anything. */
  finish(): void {
    this.finishing = true;
  }

  error(detail = ''): BatonError {
    const signal = this.signal ?? 'SIGINT';
    return new BatonError(128 + constants.signals[signal], 'interrupted', `Stopped by ${signal}. ${detail}`.trim());
  }

  check(): void {
    if (this.signal && !this.finishing) throw this.error();
  }

  /** Starts the work unless a stop was requested, and abandons it when one is. */
  async cancellable<T>(work: () => Promise<T>): Promise<T> {
    this.check();
    let remove = (): void => {};
    const request = new Promise<never>((_, reject) => {
      remove = this.onRequest(() => this.finishing || reject(this.error()));
    });
    try {
      return await Promise.race([work(), request]);
    } finally {
      remove();
    }
  }

  private receive(signal: NodeJS.Signals): void {
    const now = performance.now();
    const forced = signal === 'SIGINT' && this.lastCtrlC !== undefined && now - this.lastCtrlC > ECHO_MS;
    if (signal === 'SIGINT' && (forced || this.lastCtrlC === undefined)) this.lastCtrlC = now;
    if (this.signal && !forced) return;
    this.signal ??= signal;
    log.abandonStalledReader();
    if (forced) log.warn('Stopping at once, as asked. State may be left unsaved.');
    else log.info(`Received ${signal}; stopping cleanly.${signal === 'SIGINT' ? ' Another Ctrl-C forces it.' : ''}`);
    for (const listener of [...this.listeners]) listener(forced);
  }
}

export const stop = new Stop();
