export const EXIT = {
  ok: 0,
  failed: 1,
  changes: 2,
  usage: 64,
  damaged: 65,
  notFound: 66,
  unavailable: 69,
  stateLost: 74,
  claimed: 75,
  refused: 77,
} as const;

/** A failure that tfbaton understands. Its message says what happened, to what, and what to do next. */
export class BatonError extends Error {
  /** The plan that the failure is about, when there is one. */
  ref?: string;

  constructor(
    readonly exitCode: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

type ErrorFactory = (code: string, message: string) => BatonError;

function factory(exitCode: number): ErrorFactory {
  return (code, message) => new BatonError(exitCode, code, message);
}

export const failed = factory(EXIT.failed);
export const usage = factory(EXIT.usage);
export const damaged = factory(EXIT.damaged);
export const notFound = factory(EXIT.notFound);
export const unavailable = factory(EXIT.unavailable);
export const refused = factory(EXIT.refused);

export function errnoOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message || (errnoOf(error) ?? error.name) : String(error);
}

export function isDamage(error: unknown): error is BatonError {
  return error instanceof BatonError && error.exitCode === EXIT.damaged;
}

/** Gives undefined in place of a failure to read damaged data. */
export function unlessDamaged<T>(reading: Promise<T>): Promise<T | undefined> {
  return reading.catch((error) => {
    if (isDamage(error)) return undefined;
    throw error;
  });
}

/** Gives every thrown value a code and an exit status. */
export function toBatonError(error: unknown): BatonError {
  if (error instanceof BatonError) return error;
  if ((error as NodeJS.ErrnoException | undefined)?.syscall) {
    return failed('file-error', `${messageOf(error)}. Check that the path exists, is accessible and has free space.`);
  }
  return failed('internal-error', `Unexpected failure: ${messageOf(error)}. Use --log-level debug for its trace.`);
}
