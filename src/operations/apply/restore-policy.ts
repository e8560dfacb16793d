import type { Stats } from 'node:fs';
import { constants } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { filesIn, hasAccess, isWithin, lstatIfPresent, readHead } from '../../base/files.ts';
import { globMatcher } from '../../base/glob.ts';
import type { Environment } from '../../base/variables.ts';
import { BACKEND_RECORD, localStateFiles } from '../../engine/backend.ts';
import { looksLikeStack } from '../../engine/configuration.ts';
import { hasConfiguration, isConfiguration } from '../../engine/stack-files.ts';
import type { HandOver, Origin } from '../../repository/schema.ts';
import type { Run } from '../../runtime/run.ts';
import { findWorkTree } from '../../workspace/git.ts';
import { inputTest } from '../../workspace/inputs/inputs.ts';
import { allowedChangeTest, literalStartOf } from '../../workspace/inputs/paths.ts';
import { CHECKOUT_MARKER } from '../../workspace/own-folders.ts';
import type { RestorePolicy } from '../../workspace/restore.ts';
import { outermost } from '../../workspace/root.ts';
import type { ExclusionTest } from '../../workspace/rules.ts';
import { exclusionTest } from '../../workspace/rules.ts';
import type { Item } from '../../workspace/scan.ts';
import { namesIn } from '../../workspace/scan.ts';
import { machineRules } from '../inputs.ts';
import type { Place } from './carried.ts';
import { dataDirIn } from './carried.ts';
import type { ApplyOptions } from './options.ts';

/** A plan's files, and where they are to go. */
export interface RestoreTarget {
  origin: Origin;
  handOver: HandOver;
  place: Place;
  options: ApplyOptions;
  env: Environment;
}

/** What is at that place now. */
interface Found {
  /** The folders that are tfbaton's own. */
  own: string[];
  /** The paths that other runs are using. */
  busy: string[];
  /** The stack's folder is a user's checkout. */
  isUsers: boolean;
  /** The plan does not say which of its files are inputs. */
  comparesAll: boolean;
}

/** A workspace is selected through TF_WORKSPACE, so the user's own selection can stay. */
const SELECTED_WORKSPACE = 'environment';

export const DATA_DIR_POLICY: RestorePolicy = {
  missing: () => 'write',
  different: ({ path }) => (path === SELECTED_WORKSPACE ? 'keep' : 'write'),
  strays: () => [],
};

/** The rules of applying in place. docs/hand-over.md has them as a table. */
export function inPlacePolicy(run: Run, target: RestoreTarget, found: Found): RestorePolicy {
  const { handOver, place, options } = target;
  const { root, dir } = place;
  const dataDir = dataDirIn(place);
  const absolute = (path: string): string => resolve(root, path);
  const starts = handOver.inputs.map(({ path }) => absolute(path));
  const isInput = inputTest(starts, handOver.nested.map(absolute));
  const isAllowed = allowedChangeTest(options.allowChanged, root);
  const isOwn = inputTest(found.own, []);
  const isBusy = inputTest(found.busy, []);
  const isUntracked = inputTest((handOver.untracked ?? ['.']).map(absolute), []);
  const inGit = findWorkTree(dir) !== undefined;
  const wasRemoved = (path: string): boolean => inGit && !isOwn(path) && !isUntracked(path);
  const matters = (path: string, type: Item['type']): boolean =>
    isInput(path) || (type === 'directory' && starts.some((start) => isWithin(path, start)));

  const stacks = new Map<string, boolean>();
  const isInAnotherStack = (path: string): boolean => {
    const folder = dirname(path);
    if (isWithin(folder, dir)) return false;
    if (!stacks.has(folder)) stacks.set(folder, hasConfiguration(folder) || isInAnotherStack(folder));
    return stacks.get(folder) as boolean;
  };

  return {
    missing({ path: name, type, generated }) {
      const path = absolute(name);
      if (isWithin(dataDir, path)) return 'write';
      if (matters(path, type)) {
        if (type === 'directory' || generated || !found.isUsers || !wasRemoved(path)) return 'write';
        return isAllowed(path) ? 'keep' : 'refuse';
      }
      if (isBusy(path)) return 'keep';
      // An untracked file may be a build product that the stack needs, in a way that cannot be seen.
      return isOwn(path) || !(type === 'directory' || wasRemoved(path) || isInAnotherStack(path)) ? 'write' : 'keep';
    },
    different({ path: name, type, generated }) {
      const path = absolute(name);
      if (isAllowed(path) || path === join(dataDir, SELECTED_WORKSPACE)) return 'keep';
      if (matters(path, type) || isWithin(dataDir, path)) return generated || isOwn(path) ? 'write' : 'refuse';
      return isOwn(path) && !isBusy(path) ? 'write' : 'keep';
    },
    *strays(isInArchive) {
      const search = new StraySearch(run, target, (path) => isInArchive(relative(root, path) || '.'));
      const ownStarts = outermost(found.comparesAll ? [dir] : starts).filter(isOwn);
      const outdated = [...ownStarts.flatMap((start) => search.below(start, isInput)), ...search.inDataDir()];
      for (const path of outdated) if (!isAllowed(path)) yield [relative(root, path), 'write'];
      for (const path of search.added()) if (!isOwn(path) && !isAllowed(path)) yield [relative(root, path), 'refuse'];
    },
  };
}

/** Finds the files on disk that the plan never had. */
class StraySearch {
  private readonly excludes: ExclusionTest;
  private readonly leftOut: Set<string>;

  constructor(
    run: Run,
    private readonly target: RestoreTarget,
    private readonly isInArchive: (path: string) => boolean,
  ) {
    const { origin, handOver, place, options, env } = target;
    const { dir } = place;
    const tree = handOver.trees.map((path) => this.absolute(path)).find((folder) => isWithin(folder, dir)) ?? dir;
    this.leftOut = new Set([
      ...handOver.leftOut.map((path) => this.absolute(path)),
      ...localStateFiles(dir, origin.localState),
    ]);
    this.excludes = exclusionTest({
      ...machineRules(run, dir, { ...env, TF_DATA_DIR: place.dataDir }, options),
      dir,
      modules: handOver.modules.map((path) => this.absolute(path)),
      ignoreFrom: [tree, dir],
      ephemeral: origin.variables.ephemeral,
      variableFiles: options.variables.flatMap(({ varFile = [] }) => varFile).map((file) => resolve(run.cwd, file)),
    });
  }

  /** The files that would be used although they were added after the plan. */
  added(): string[] {
    const { handOver, place } = this.target;
    const inModules = handOver.modules
      .map((path) => this.absolute(path))
      .flatMap((module) =>
        filesIn(module)
          .filter(isConfiguration)
          .map((name) => join(module, name))
          .filter((path) => !this.isInArchive(path)),
      );
    const inNamed = handOver.named
      .map((path) => this.absolute(path))
      .flatMap((glob) => {
        const start = literalStartOf(glob);
        const matches = globMatcher([glob], '/');
        // A folder above the stack may be read for its other contents, and reports are written beside the configuration.
        const counts = (path: string): boolean => isWithin(place.dir, start) || !isWithin(place.dir, path);
        return this.below(start, counts, true).filter((path) => matches(path) && !lstatIfPresent(path)?.isDirectory());
      });
    return [...new Set([...inModules, ...inNamed])];
  }

  /** What another plan left of its downloaded modules, or of its backend. */
  inDataDir(): string[] {
    const dataDir = dataDirIn(this.target.place);
    const [modules, backend] = [join(dataDir, 'modules'), join(dataDir, BACKEND_RECORD)];
    if (!isWithin(this.target.place.root, dataDir)) return [];
    const staleBackend = lstatIfPresent(backend) && !this.isInArchive(backend) ? [backend] : [];
    return [...staleBackend, ...(this.isInArchive(modules) ? this.below(modules, () => true, true) : [])];
  }

  /** The strays below a folder, deepest first. A folder is one only if all that it holds is. */
  below(folder: string, counts: (path: string) => boolean, entersStacks = false): string[] {
    if (!lstatIfPresent(folder)?.isDirectory()) return [];
    const dataDir = dataDirIn(this.target.place);
    return namesIn(folder).flatMap((name) => {
      const path = join(folder, name);
      const stats = lstatIfPresent(path);
      if (!stats || path === dataDir || name === CHECKOUT_MARKER || this.leftOut.has(path) || !counts(path)) return [];
      const why = this.excludes(path, name, stats);
      if (why && why !== 'ignored-entry') return [];
      if (!stats.isDirectory())
        return this.isInArchive(path) || !(stats.isFile() || stats.isSymbolicLink()) || holdsState(path, stats)
          ? []
          : [path];
      if (!entersStacks && !this.isInArchive(path) && looksLikeStack(path)) return [];
      const inside = this.below(path, counts, entersStacks);
      const isAllStray = !this.isInArchive(path) && namesIn(path).every((child) => inside.includes(join(path, child)));
      return isAllStray ? [...inside, path] : inside;
    });
  }

  private absolute(path: string): string {
    return resolve(this.target.place.root, path);
  }
}

/** Another environment's local state may have any name. */
function holdsState(path: string, stats: Stats): boolean {
  return (
    stats.isFile() &&
    hasAccess(path, constants.R_OK) &&
    /^\{\s*"version"[^{]*"serial"[^{]*"lineage"/.test(readHead(path, 512))
  );
}
