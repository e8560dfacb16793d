import { resolve } from 'node:path';
import { BatonError } from '../../base/errors.ts';

export interface Remote {
  transport: 'http' | 'ssh' | 'other';
  /** What git is given. It holds no password, and no user but SSH's. */
  url: string;
  /** With no user at all, for logs and the checkout's origin. */
  shown: string;
  username?: string;
  password?: string;
}

/** Splits a repository's address from the credentials in it. Errors never repeat the address, which may hold some. */
export function parseRemote(typed: string, cwd: string): Remote {
  const invalid = new BatonError(
    'invalid-source',
    '--git-url is invalid. It takes https://HOST/PATH, ssh://USER@HOST/PATH, USER@HOST:PATH or a local path, with ' +
      'no query, and with special characters in a password percent-encoded.',
  );
  if (/^-|^[\w+.-]+::|\p{Cc}/u.test(typed)) throw invalid;
  if (!typed.includes('://')) {
    const [, hostAndPath] = /^(?:[^/@:]+@)?([^/@:]+:[^@]+)$/.exec(typed) ?? [];
    if (hostAndPath) return { transport: 'ssh', url: typed, shown: hostAndPath };
    if (/^[^/]*:/.test(typed)) throw invalid;
    return { transport: 'other', url: resolve(cwd, typed), shown: resolve(cwd, typed) };
  }
  if (!URL.canParse(typed)) throw invalid;
  const url = new URL(typed);
  if (!/^(https?|ssh|git|file):$/.test(url.protocol) || url.search || url.hash) throw invalid;
  const [username, password] = [url.username, url.password].map((part) => percentDecoded(part) || undefined);
  url.password = '';
  const withUser = url.href;
  url.username = '';
  if (url.protocol === 'ssh:') return { transport: 'ssh', url: withUser, shown: url.href };
  const transport = url.protocol.startsWith('http') ? 'http' : 'other';
  return { transport, url: url.href, shown: url.href, username, password };
}

function percentDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    // As for git, a stray percent sign stands for itself.
    return text;
  }
}
