import { spawnSync } from 'node:child_process';
import { dirname, join, resolve } from 'node:path';
import { readTextIfPresent, realPath, statIfPresent } from '../base/files.ts';

export interface WorkTree {
  root: string;
  /** The same for every clone: the origin without scheme, user and `.git`, or else the main work tree's path. */
  repository: string;
  commit: string | undefined;
}

/** Reads git's own files, which works with no git installed, and in a checkout that another uid owns. */
export function findWorkTree(dir: string): WorkTree | undefined {
  for (let root = dir; ; root = dirname(root)) {
    const marker = join(root, '.git');
    const found = statIfPresent(marker);
    if (found) {
      const gitDir = found.isFile() ? resolve(root, line(marker)?.replace(/^gitdir:\s*/, '') ?? '') : marker;
      const common = resolve(gitDir, line(join(gitDir, 'commondir')) ?? '.');
      return { root, repository: repositoryOf(common, root), commit: headOf(gitDir, common) };
    }
    if (root === dirname(root)) return undefined;
  }
}

function repositoryOf(common: string, root: string): string {
  const config = readTextIfPresent(join(common, 'config')) ?? '';
  const origin = /^\s*\[remote "origin"\][^[]*?^\s*url\s*=\s*"?(.+?)"?\s*$/m.exec(config)?.[1];
  const place = (origin ?? common).replace(/^file:\/\//, '');
  const trimmed = (text: string): string => text.replace(/\/*(\.git)?\/*$/, '');
  const [, host, path] =
    /^[a-z+]+:\/\/(?:.*@)?([^/:]+)(?::\d+)?\/(.*)$/i.exec(place) ?? /^(?:[^/]*@)?([^/:]+):\/?(.*)$/.exec(place) ?? [];
  return host ? trimmed(`${host}/${path}`).toLowerCase() : trimmed(realPath(resolve(root, place)));
}

function headOf(gitDir: string, common: string): string | undefined {
  let head = line(join(gitDir, 'HEAD'));
  if (statIfPresent(join(common, 'reftable'))) {
    head = spawnSync('git', [`--git-dir=${gitDir}`, 'rev-parse', 'HEAD'], { encoding: 'utf8' }).stdout?.trim();
  } else if (head?.startsWith('ref: ')) {
    const ref = head.slice(5);
    const packed = (): string[] => readTextIfPresent(join(common, 'packed-refs'))?.split('\n') ?? [];
    head =
      line(join(common, ref)) ??
      packed()
        .find((entry) => entry.endsWith(` ${ref}`))
        ?.split(' ')[0];
  }
  return head && /^[0-9a-f]{40,64}$/.test(head) ? head : undefined;
}

function line(file: string): string | undefined {
  return readTextIfPresent(file)?.trim();
}
