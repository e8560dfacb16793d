import { isAbsolute, join, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { BatonError } from '../base/errors.ts';
import type { Environment } from '../base/variables.ts';
import { homeFolder } from '../runtime/identity.ts';
import type { Run } from '../runtime/run.ts';

const SCHEMES = ['s3', 'az', 'gs', 'file'] as const;
export type Scheme = (typeof SCHEMES)[number];

/** Whether the text is meant as a URL, well formed or not. */
export function looksLikeUrl(text: string): boolean {
  return /^([a-z][a-z0-9+.-]*:\/|(s3|file):|s3\/\/|:\/\/)/i.test(text);
}

/** Reads `--store` as a URL of a known scheme. A path becomes a file URL. */
export function parseStoreUrl(text: string, cwd: string): URL {
  if (!looksLikeUrl(text)) return pathToFileURL(resolve(cwd, text));
  if (!SCHEMES.some((scheme) => text.toLowerCase().startsWith(`${scheme}://`))) {
    throw malformedStoreUrl('it starts with neither s3://, az://, gs:// nor file://');
  }
  if (!URL.canParse(text)) throw malformedStoreUrl('it cannot be read as a URL');
  return new URL(text);
}

export function schemeOf(url: URL): Scheme {
  return url.protocol.slice(0, -1) as Scheme;
}

export function folderOf(url: URL): string {
  if (url.host !== '') throw malformedStoreUrl('a file URL takes three slashes and an absolute path');
  return resolve('/', fileURLToPath(url));
}

/** The URL is not repeated, because a malformed one may hold credentials anywhere. */
export function malformedStoreUrl(why: string): BatonError {
  const forms =
    'a path, file:///path, s3://bucket/prefix?endpoint=URL&region=NAME, az://account/container/prefix or gs://bucket/prefix';
  return new BatonError('invalid-store', `The store URL is malformed: ${why}. --store takes ${forms}.`);
}

export function defaultStoreFolder(env: Readonly<Environment>): string {
  const { XDG_STATE_HOME = '' } = env;
  if (isAbsolute(XDG_STATE_HOME)) return join(XDG_STATE_HOME, 'tfbaton', 'store');
  const home = homeFolder(env);
  if (!home) throw new BatonError('no-store', 'There is no home folder for the default store. Give one with --store.');
  return join(home, '.local', 'state', 'tfbaton', 'store');
}

/** The folder of the store that `--store` names, or of the default one, if it is a directory store. */
export function storeFolderOf({ env, cwd }: Pick<Run, 'env' | 'cwd'>, store: string | undefined): string | undefined {
  if (store === undefined && !homeFolder(env) && !env.XDG_STATE_HOME) return undefined;
  const url = parseStoreUrl(store ?? defaultStoreFolder(env), cwd);
  return schemeOf(url) === 'file' ? folderOf(url) : undefined;
}
