/** What the engine says that a plan leaves open. */
export interface Caveats {
  /** The first few checks that do not hold, and how many more there are. */
  failedChecks: string[];
  moreFailedChecks: number;
  /** How many changes the engine has put off to a later plan. */
  deferred: number;
  incomplete: boolean;
}

const MOST_NAMED_CHECKS = 10;

export function caveatsOf(failed: string[], deferred: number, incomplete: boolean): Caveats | undefined {
  if (failed.length === 0 && deferred === 0 && !incomplete) return undefined;
  const failedChecks = failed.slice(0, MOST_NAMED_CHECKS);
  return { failedChecks, moreFailedChecks: failed.length - failedChecks.length, deferred, incomplete };
}
