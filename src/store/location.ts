import { isAbsolute, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type BatonError, usage } from '../base/errors.ts';
import { homeFolder } from '../runtime/identity.ts';

export interface S3Location {
  kind: 's3';
  url: string;
  bucket: string;
  /** Empty, or ends with a slash. */
  prefix: string;
  endpoint?: string;
  region?: string;
}

export type Location = { kind: 'directory'; path: string } | S3Location;

/** Whether the text is meant as a URL, well formed or not. */
export function looksLikeUrl(text: string): boolean {
  return /^([a-z][a-z0-9+.-]*:\/|(s3|file):|s3\/\/|:\/\/)/i.test(text);
}

export function parseLocation(text: string | undefined): Location {
  if (text === undefined) return { kind: 'directory', path: defaultFolder() };
  if (!looksLikeUrl(text)) return { kind: 'directory', path: resolve(text) };
  if (!/^(s3|file):\/\//i.test(text)) throw malformed('it starts with neither s3:// nor file://');
  if (!URL.canParse(text)) throw malformed('it cannot be read as a URL');
  const url = new URL(text);
  if (url.protocol === 's3:') return parseS3(url);
  if (url.host !== '') throw malformed('a file URL takes three slashes and an absolute path');
  return { kind: 'directory', path: resolve(fileURLToPath(url)) };
}

function parseS3(url: URL): S3Location {
  const endpoint = url.searchParams.get('endpoint') ?? (process.env.TFBATON_S3_ENDPOINT || undefined);
  if (endpoint !== undefined && !(/^https?:\/\//.test(endpoint) && URL.canParse(endpoint))) {
    throw malformed('its endpoint is not an http:// or https:// URL');
  }
  if (url.username || url.password || endpoint?.includes('@')) {
    throw malformed('it holds credentials, which belong in TFBATON_S3_ACCESS_KEY_ID and TFBATON_S3_SECRET_ACCESS_KEY');
  }
  if (!/^[\w.-]+$/.test(url.host)) throw malformed('it names no bucket');
  for (const name of url.searchParams.keys()) {
    if (name !== 'endpoint' && name !== 'region') throw malformed(`it has an unknown parameter, "${name}"`);
  }
  const segments = url.pathname.split('/').filter(Boolean);
  return {
    kind: 's3',
    url: `s3://${url.host}${url.pathname}${url.search}`,
    bucket: url.host,
    prefix: segments.map((segment) => `${decodeSegment(segment)}/`).join(''),
    endpoint,
    region: url.searchParams.get('region') || process.env.TFBATON_S3_REGION || undefined,
  };
}

function decodeSegment(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw malformed('its prefix has a stray percent sign');
  }
}

/** The URL is not repeated, because a malformed one may hold credentials anywhere. */
function malformed(why: string): BatonError {
  const forms = 'a path, file:///path or s3://bucket/prefix?endpoint=URL&region=NAME';
  return usage('invalid-store', `The store URL is malformed: ${why}. --store takes ${forms}.`);
}

function defaultFolder(): string {
  const { XDG_STATE_HOME = '' } = process.env;
  if (isAbsolute(XDG_STATE_HOME)) return join(XDG_STATE_HOME, 'tfbaton', 'store');
  const home = homeFolder();
  if (!home) throw usage('no-store', 'There is no home folder for the default store. Give one with --store.');
  return join(home, '.local', 'state', 'tfbaton', 'store');
}
