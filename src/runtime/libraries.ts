import type { Environment } from '../base/variables.ts';

/** The bundle defines this; see scripts/build.js. */
declare const instantiate: ((name: string, env: Environment) => unknown) | undefined;

/**
 * Loads a cloud's library so that it sees `env` as its environment. Such libraries read credentials from the process's
 * variables in dozens of places, and no option covers them all, so each store gets a copy of its own. Source that is
 * run unbundled, as in unit tests, gets the one copy from `importShared`.
 */
export async function loadWithEnvironment<T>(
  name: string,
  env: Environment,
  importShared: () => Promise<T>,
): Promise<T> {
  return typeof instantiate === 'function' ? (instantiate(name, env) as T) : importShared();
}
