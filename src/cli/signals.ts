import { constants } from 'node:os';
import { BatonError } from '../base/errors.ts';
import { onGitHubActions } from '../integrations/github.ts';
import type { Cancellation } from '../runtime/cancellation.ts';
import type { Logger } from '../runtime/logger.ts';
import type { Terminal } from './terminal/terminal.ts';

// Wrappers such as npm and timeout pass on a Ctrl-C that the terminal has already delivered.
const ECHO_MS = 250;
// A CI runner that cancels a job may kill it ten seconds after its first signal.
const CI_PATIENCE_MS = 7000;

/** The first SIGTERM, SIGINT or SIGHUP stops the run in good order. Each deliberate further Ctrl-C forces it. */
export function stopOnSignals(cancellation: Cancellation, log: Logger, terminal: Terminal): void {
  let lastCtrlC: number | undefined;
  let first: { signal: NodeJS.Signals; at: number } | undefined;
  const receive = (signal: NodeJS.Signals): void => {
    const now = performance.now();
    const forced = signal === 'SIGINT' && lastCtrlC !== undefined && now - lastCtrlC > ECHO_MS;
    if (signal === 'SIGINT' && (forced || lastCtrlC === undefined)) lastCtrlC = now;
    // GitHub follows its SIGINT with a SIGTERM, and kills the job 2.5 seconds after that.
    first ??= { signal, at: now };
    if (signal === 'SIGTERM' && first.signal === 'SIGINT' && now - first.at > ECHO_MS) cancellation.announceKill();
    if (cancellation.stop.aborted && !forced) return;
    terminal.abandonStalledReader();
    if (forced) {
      log.warn('Stopping at once, as asked. State may be left unsaved.');
      cancellation.requestForce();
    } else {
      log.info(`Received ${signal}; stopping cleanly.${signal === 'SIGINT' ? ' Another Ctrl-C forces it.' : ''}`);
      if (onGitHubActions(process.env) || process.env.GITLAB_CI === 'true')
        setTimeout(() => cancellation.announceKill(), CI_PATIENCE_MS).unref();
      const exitCode = 128 + constants.signals[signal];
      cancellation.requestStop(new BatonError('interrupted', `Stopped by ${signal}.`, { signal, exitCode }));
    }
  };
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP'] as const) process.on(signal, () => receive(signal));
}
