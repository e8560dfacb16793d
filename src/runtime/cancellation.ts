import { setMaxListeners } from 'node:events';
import type { BatonError } from '../base/errors.ts';

/** Whoever starts a run holds this, and stops the run through it. */
export class Cancellation {
  private readonly stopping = newController();
  private forcing = newController();
  private readonly expiring = newController();

  /** Aborts when the run is to stop in good order. Its reason is the error to end with. */
  get stop(): AbortSignal {
    return this.stopping.signal;
  }

  /**
   * Aborts at the next demand to stop at once. Each demand ends only what is running at that moment, so that clean-up
   * hooks still get their turn, and a fresh signal then takes this one's place.
   */
  get force(): AbortSignal {
    return this.forcing.signal;
  }

  /** Aborts when whoever stopped the run is about to kill it. It is the last chance to leave a record. */
  get expiry(): AbortSignal {
    return this.expiring.signal;
  }

  announceKill(): void {
    this.expiring.abort();
  }

  requestStop(reason: BatonError): void {
    this.stopping.abort(reason);
  }

  requestForce(): void {
    const current = this.forcing;
    this.forcing = newController();
    current.abort(this.stop.reason);
  }
}

/** A signal that never aborts. */
export function neverAborted(): AbortSignal {
  return newController().signal;
}

/** Every store call and child process listens, and there is no bound on how many run at once. */
function newController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}
