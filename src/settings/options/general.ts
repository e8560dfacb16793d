import { resolve } from 'node:path';
import { looksLikeUrl } from '../../store/location.ts';
import {
  boolean,
  count,
  defaulted,
  type Kind,
  oneOf,
  optional,
  path,
  repeated,
  text,
  timeout,
  toggle,
} from '../option.ts';

const storeLocation: Kind<string> = {
  ...text('url'),
  parse: (value, base) => (looksLikeUrl(value) ? value : value ? resolve(base, value) : undefined),
};

export const OUTPUT_OPTIONS = {
  config: optional(path('file'), "the config file, in place of the stack's tfbaton.yaml", { sources: ['env'] }),
  json: toggle('print the result, or the failure, as one JSON value', { sources: ['env'] }),
  logFormat: defaulted(oneOf('text', 'json'), 'text', 'the format of standard error'),
  logLevel: defaulted(
    oneOf('debug', 'info', 'warn', 'error'),
    'info',
    "the least severe of tfbaton's messages to show",
  ),
  color: optional(boolean, 'use colours even when not on a terminal; --no-color never does'),
  terminationLog: optional(path('file'), "also write the ref or the error here, for a pod's termination message", {
    sources: ['env'],
  }),
};

export const STORE_OPTIONS = {
  store: optional(
    storeLocation,
    'a path, or a file://, s3://, az:// or gs:// URL; the default is tfbaton/store in the XDG state folder',
  ),
  storeTimeout: defaulted(timeout, '15s', 'how long an S3 request may make no progress'),
  storeRetries: defaulted(count, '5', 'how often to retry a store call that failed for a passing reason'),
};

export const STACK_OPTIONS = {
  stack: optional(text('name'), 'the name that plans are kept under; the default derives from repository and folder'),
  environment: optional(text('name'), "one of the project's environments", { sources: ['env'] }),
  workspace: optional(text('name'), "the engine's workspace"),
  backendConfig: repeated(
    text('name=value|file'),
    'adding',
    "a backend setting, or a file of them, for init; elsewhere it picks one of the stack's states",
  ),
};

export const KEY_OPTIONS = {
  identity: repeated(path('file'), 'replacing', 'a file of age private keys to decrypt with'),
};

export const ENCRYPTION_OPTIONS = {
  encryptTo: repeated(text('recipient'), 'replacing', 'encrypt every stored part to this age public key'),
};
