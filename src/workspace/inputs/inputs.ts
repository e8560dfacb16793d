import type { Stats } from 'node:fs';
import { basename, dirname } from 'node:path';
import { isWithin } from '../../base/files.ts';
import type { EngineName } from '../../engine/versions.ts';
import { CHECKOUT_MARKER } from '../own-folders.ts';
import type { Reach } from '../root.ts';
import type { Exclusion, ExclusionTest, RuleFacts } from '../rules.ts';
import type { Limits } from '../scan.ts';

/** Where the search for a stack's inputs starts. All paths are absolute. */
export interface InputSources {
  dir: string;
  /** `--root`, if it was given. */
  root: string | undefined;
  /** Variable files, config files and the like. */
  files: { path: string; reason: string }[];
  /** Text that can mention paths, such as hooks' commands. Paths in it start from the stack's folder. */
  commands: { text: string; reason: string; atApply: boolean }[];
  hooksDir: string | undefined;
  /** What `inputs:` declares. */
  globs: string[];
  /** Whether `.terraformignore` counts. It does not in a private folder, all of which travels. */
  ignores: boolean;
  home: string | undefined;
  rules: Omit<RuleFacts, 'dir' | 'modules' | 'ignoreFrom' | 'ephemeral'>;
  engine?: EngineName;
  limits: Limits;
  /** What a project file says of the stack. */
  declaration?: string;
}

export interface InputFile {
  stats: Stats;
  reason: string;
  /** How an apply depends on it, should it not travel: it must be there, it must not differ, or not at all. */
  need: Need;
}

export type Need = 'present' | 'unchanged' | 'none';

/** The files that a stack can reach. All paths are absolute. */
export interface Inputs extends Reach {
  dir: string;
  modules: string[];
  /** Every file, link and folder. One that lies in none of the trees travels only with an isolated plan. */
  files: Map<string, InputFile>;
  /** Where the walks began. All below them is an input, apart from the nested stacks. */
  starts: string[];
  nested: string[];
  /** Globs for what the stack reads by folder. A file that is added there would be used. */
  named: string[];
  /** What lies among the inputs and is never stored, and whether the stack names it. */
  leftOut: Map<string, { why: Exclusion; need: Need }>;
  /** Variable and config files that lie outside the trees. They count towards the digest, and stay where they are. */
  elsewhere: Map<string, InputFile>;
  /** The folders that mentioned paths lie in, whether or not those exist yet. */
  parents: Set<string>;
  /** The declared globs that match nothing. */
  unmatched: string[];
  excludes: ExclusionTest;
  declaration?: string;
}

export function isInTrees({ trees }: Reach, path: string): boolean {
  return trees.some((tree) => isWithin(tree, path));
}

/** Returns the test of whether a path is an input, by the nearest start or nested stack above it. */
export function inputTest(starts: readonly string[], nested: readonly string[]): (path: string) => boolean {
  const marks = new Map([
    ...nested.map((path) => [path, false] as const),
    ...starts.map((path) => [path, true] as const),
  ]);
  const isInput = (path: string): boolean => marks.get(path) ?? (path !== dirname(path) && isInput(dirname(path)));
  return isInput;
}

/** The files and links that count towards the digest. */
export function filesOfInputs({ files, elsewhere }: Inputs): [string, InputFile][] {
  return [...files, ...elsewhere].filter(
    ([path, { stats }]) => !stats.isDirectory() && basename(path) !== CHECKOUT_MARKER,
  );
}
