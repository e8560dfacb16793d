import { fstatSync, type Stats } from 'node:fs';
import { dirname, join } from 'node:path';
import ignore from 'ignore';
import { isWithin, readTextIfPresent } from '../base/files.ts';
import { isConfiguration, isStateFile, LOCK_FILE } from '../engine/stack-files.ts';
import { namesSetBy } from '../engine/variables.ts';
import type { Rules } from './scan.ts';

export const STAGING_PREFIX = '.tfbaton-staging-';
/** Our own folder inside the engine's data folder. */
export const OWN_FOLDER = 'tfbaton';

const PROVIDER = /^terraform-provider-/;

export interface Layout {
  root: string;
  dir: string;
  dataDir: string;
  modules: string[];
  configFile?: string;
  /** Paths that must stay behind, such as the store and key files. */
  excluded: string[];
  ephemeral: string[];
  /** When the run began. What changed after that was written by it. */
  startedAt: number;
  /** When the engine's plan began. Configuration that changed after that is a user's edit. */
  plannedAt: number;
}

/** Decides what travels with a plan. docs/hand-over.md states these rules for users. */
export function workspaceRules(layout: Layout): Rules {
  const { dataDir, ephemeral, plannedAt } = layout;
  const excluded = new Set([
    ...layout.excluded,
    ...['providers', 'plugins', OWN_FOLDER].map((name) => join(dataDir, name)),
  ]);
  const backendRecord = join(dataDir, 'terraform.tfstate');
  const isOwnOutput = ownOutputTest();
  const isIgnored = ignoreTest(layout);
  const setsEphemeral = (path: string, name: string): boolean =>
    ephemeral.length > 0 && /\.tfvars(\.json)?$/.test(name) && namesSetBy(path).some((set) => ephemeral.includes(set));

  return {
    leavesOut(path, name, stats) {
      if (excluded.has(path) || name === '.git' || name.startsWith(STAGING_PREFIX)) return true;
      if (isStateFile(name) && path !== backendRecord) return true;
      if (name === '.terraform' && !isWithin(path, dataDir)) return true;
      if (stats.isFile() && (isOwnOutput(stats) || isProviderPackage(name, stats))) return true;
      return setsEphemeral(path, name) || isIgnored(path, name, stats.isDirectory());
    },
    isGenerated(path, name, stats) {
      if (isWithin(dataDir, path)) return true;
      // The change time cannot be set back, as unzip and cp -p do with the modification time.
      return stats.ctimeMs > layout.startedAt && !(stats.ctimeMs > plannedAt && isConfiguration(name));
    },
  };
}

/** Recognises the files that this process's own output is redirected to. */
export function ownOutputTest(): (stats: Stats) => boolean {
  const outputs = [fstatSync(1), fstatSync(2)].filter((stats) => stats.isFile());
  return (stats) => outputs.some(({ dev, ino }) => dev === stats.dev && ino === stats.ino);
}

function isProviderPackage(name: string, stats: Stats): boolean {
  return PROVIDER.test(name) && (name.endsWith('.zip') || ((stats.mode & 0o111) !== 0 && !name.endsWith('.sh')));
}

/** Applies the `.terraformignore` files of the root and of the stack, which cannot remove what the engine needs. */
function ignoreTest({
  root,
  dir,
  dataDir,
  modules,
  configFile,
}: Layout): (path: string, name: string, isFolder: boolean) => boolean {
  const lists = [...new Set([root, dir])].flatMap((base) => {
    const patterns = readTextIfPresent(join(base, '.terraformignore'));
    return patterns
      ? [{ prefix: join(base, '/'), list: ignore({ ignorecase: false, allowRelativePaths: true }).add(patterns) }]
      : [];
  });
  const wholeFolders = [dataDir, ...modules.filter((module) => !isWithin(module, dir))];
  const neededPaths = [...wholeFolders, join(dir, LOCK_FILE), ...(configFile ? [configFile] : [])];
  const isNeeded = (path: string, name: string): boolean =>
    wholeFolders.some((folder) => isWithin(folder, path)) ||
    neededPaths.some((needed) => isWithin(path, needed)) ||
    (isConfiguration(name) && [dir, ...modules].includes(dirname(path)));

  return (path, name, isFolder) =>
    lists.some(
      ({ prefix, list }) => path.startsWith(prefix) && list.ignores(path.slice(prefix.length) + (isFolder ? '/' : '')),
    ) && !isNeeded(path, name);
}
