import { constants } from 'node:fs';
import { tmpdir } from 'node:os';
import { hasAccess } from '../base/files.ts';
import { homeFolder } from './identity.ts';
import { scratchFolder } from './scratch.ts';

export type Environment = Record<string, string | undefined>;

/** Credentials that belong to tfbaton alone. */
const PRIVATE = /^TFBATON_(S3_|GIT_|IDENTITY$)/;

/** The environment that the engine and hooks start from. */
export function childEnvironment(): Environment {
  const env = withoutVariables(process.env, (name) => PRIVATE.test(name));
  // The engine needs some home to look in, and providers need a temporary folder for their sockets.
  env.HOME = homeFolder() ?? scratchFolder();
  if (!hasAccess(tmpdir(), constants.W_OK)) env.TMPDIR = scratchFolder();
  return env;
}

export function withoutVariables(env: Environment, drop: (name: string) => boolean): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !drop(name)));
}
