import { constants } from 'node:os';
import { BatonError } from '../base/errors.ts';
import type { Cancellation } from '../runtime/cancellation.ts';
import type { Logger } from '../runtime/logger.ts';
import type { Terminal } from './terminal/terminal.ts';

// Wrappers such as npm and timeout pass on a Ctrl-C that the terminal has already delivered.
const ECHO_MS = 250;

/** The first SIGTERM, SIGINT or SIGHUP stops the run in good order. Each deliberate further Ctrl-C forces it. */
export function stopOnSignals(cancellation: Cancellation, log: Logger, terminal: Terminal): void {
  let lastCtrlC: number | undefined;
  const receive = (signal: NodeJS.Signals): void => {
    const now = performance.now();
    const forced = signal === 'SIGINT' && lastCtrlC !== undefined && now - lastCtrlC > ECHO_MS;
    if (signal === 'SIGINT' && (forced || lastCtrlC === undefined)) lastCtrlC = now;
    if (cancellation.stop.aborted && !forced) return;
    terminal.abandonStalledReader();
    if (forced) {
      log.warn('Stopping at once, as asked. State may be left unsaved.');
      cancellation.requestForce();
    } else {
      log.info(`Received ${signal}; stopping cleanly.${signal === 'SIGINT' ? ' Another Ctrl-C forces it.' : ''}`);
      const exitCode = 128 + constants.signals[signal];
      cancellation.requestStop(new BatonError('interrupted', `Stopped by ${signal}.`, { signal, exitCode }));
    }
  };
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP'] as const) process.on(signal, () => receive(signal));
}
