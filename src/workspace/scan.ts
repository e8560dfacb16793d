import { lstatSync, type Stats } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { onDisk, readLink, readNames } from '../base/byte-names.ts';
import { BatonError, errnoOf } from '../base/errors.ts';
import { isAbsence, isWithin } from '../base/files.ts';
import { bulleted } from '../base/text.ts';
import { formatSize, plural } from '../base/units.ts';

export interface Item {
  /** Relative to the root, with forward slashes. */
  path: string;
  type: 'file' | 'directory' | 'symlink';
  mode: number;
  size: number;
  modifiedAt: number;
  /** The plan run wrote it, so in an existing checkout the plan's copy wins. */
  generated: boolean;
  target?: string;
}

export interface Rules {
  /** `entry` leaves out a folder's own entry, but not what is in it. */
  leavesOut(path: string, name: string, stats: Stats): boolean | 'entry';
  isGenerated(path: string, name: string, stats: Stats): boolean;
}

export interface Limits {
  maxWorkspaceSize: number;
  maxWorkspaceFiles: number;
}

export interface Scan {
  root: string;
  items: Item[];
  /** Symbolic links that were left out because they lead outside the root. */
  strayLinks: string[];
}

/** Once a limit is passed, the scan goes on for this long, only to name the largest folders. */
const OVERRUN_MS = 1000;

/** Lists what travels, parents first. Synchronous calls are several times faster here than the thread pool. */
export function scanTree(root: string, rules: Rules, limits?: Limits): Scan {
  const scan: Scan = { root, items: [], strayLinks: [] };
  const total = { size: 0, files: 0 };
  let giveUpAt: number | undefined;

  const walk = (folder: string, prefix: string): void => {
    for (const name of namesIn(folder || '/')) {
      if (giveUpAt !== undefined && performance.now() > giveUpAt) return;
      const path = `${folder}/${name}`;
      const stats = lstatSync(onDisk(path), { throwIfNoEntry: false });
      const type = stats && typeOf(stats);
      const leftOut = !stats || !type || rules.leavesOut(path, name, stats);
      if (leftOut === 'entry') walk(path, `${prefix}${name}/`);
      if (leftOut || !stats || !type) continue;
      const target = type === 'symlink' ? readLink(path) : undefined;
      if (target !== undefined && !staysInside(root, path, target)) {
        scan.strayLinks.push(prefix + name);
        continue;
      }
      const size = type === 'file' ? stats.size : 0;
      const generated = type !== 'directory' && rules.isGenerated(path, name, stats);
      scan.items.push({
        path: prefix + name,
        type,
        mode: stats.mode & 0o777,
        size,
        modifiedAt: stats.mtimeMs,
        generated,
        target,
      });
      if (type === 'directory') {
        walk(path, `${prefix}${name}/`);
        continue;
      }
      total.size += size;
      total.files++;
      if (limits && (total.size > limits.maxWorkspaceSize || total.files > limits.maxWorkspaceFiles)) {
        giveUpAt ??= performance.now() + OVERRUN_MS;
      }
    }
  };
  walk(root === '/' ? '' : root, '');
  if (limits && giveUpAt !== undefined) throw tooLarge(scan, limits, total.size > limits.maxWorkspaceSize);
  return scan;
}

/** Whether a link leads to a place within the root. After a name, which may itself be a link, `..` could lead anywhere. */
export function staysInside(root: string, link: string, target: string): boolean {
  const descent = target.replace(/^(\.\.?(\/+|$))*/, '');
  return target !== '' && !descent.split('/').includes('..') && isWithin(root, resolve(dirname(link), target));
}

export function unreadable(path: string, error: unknown): Error {
  return new BatonError(
    'workspace-unreadable',
    `Cannot read ${path} (${errnoOf(error)}), which is part of the workspace. Make it readable, or name it in .terraformignore.`,
  );
}

export function namesIn(folder: string): string[] {
  try {
    return readNames(folder);
  } catch (error) {
    if (isAbsence(error)) return [];
    throw unreadable(folder, error);
  }
}

function typeOf(stats: Stats): Item['type'] | undefined {
  return stats.isFile() ? 'file' : stats.isDirectory() ? 'directory' : stats.isSymbolicLink() ? 'symlink' : undefined;
}

export function tooLarge(
  { root, items }: { root: string; items: Pick<Item, 'path' | 'size' | 'type'>[] },
  limits: Limits,
  bySize: boolean,
): Error {
  const folders = new Map<string, { size: number; files: number }>();
  for (const { path, size, type } of items) {
    if (type === 'directory') continue;
    const segments = path.split('/');
    const folder = segments.length === 1 ? path : `${segments.slice(0, Math.min(2, segments.length - 1)).join('/')}/`;
    const sum = folders.get(folder) ?? { size: 0, files: 0 };
    folders.set(folder, { size: sum.size + size, files: sum.files + 1 });
  }
  const largest = [...folders]
    .sort(([, a], [, b]) => (bySize ? b.size - a.size : b.files - a.files))
    .slice(0, 5)
    .map(([folder, { size, files }]) => `${folder}: ${formatSize(size)} in ${plural(files, 'file')}`);
  const [limit, flag] = bySize
    ? [formatSize(limits.maxWorkspaceSize), '--max-workspace-size']
    : [plural(limits.maxWorkspaceFiles, 'file'), '--max-workspace-files'];
  return new BatonError(
    'workspace-too-large',
    `The workspace ${root} is over the limit of ${limit}. Name what apply does not need in .terraformignore, give ` +
      `--isolate, narrow --root, or raise ${flag}. The largest parts are:${bulleted(largest)}`,
  );
}
