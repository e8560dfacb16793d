import { dirname, join } from 'node:path';
import { BatonError } from '../base/errors.ts';
import { filesIn, findProgram, readTextIfPresent, statIfPresent } from '../base/files.ts';
import type { Environment } from '../base/variables.ts';
import type { Folders } from './arguments.ts';
import { LOCK_FILE } from './stack-files.ts';
import type { EngineName } from './versions.ts';

export interface Choice {
  path: string;
  /** Why this engine, for the log. */
  reason: string;
  pinned?: Pin;
}

/** A version file that names one exact version. */
interface Pin {
  file: string;
  version: string;
}

export interface Hint {
  pinned?: Pin;
  name: EngineName;
  reason: string;
  /** Where it was at plan time, for when it is not on PATH. */
  lastSeen?: string;
}

/** The engine is the named one, else the one that the hint or the stack's files point to, else what PATH has. */
export function chooseEngine(
  named: string | undefined,
  { cwd, dir }: Folders,
  env: Environment,
  planned?: Hint,
): Choice {
  const find = (program: string): string | undefined => findProgram(program, env.PATH, cwd);
  if (named) {
    const path = find(named) ?? (named === 'opentofu' ? find('tofu') : undefined);
    if (path) return { path, reason: '--engine names it' };
    const problem = named.includes('/') ? 'is not an executable file' : 'is not on PATH';
    throw new BatonError('engine-not-found', `The engine ${named} ${problem}. Install it, or correct --engine.`);
  }
  const hint = planned ?? hintFromFiles(dir);
  if (hint) {
    const path = find(hint.name) ?? (hint.lastSeen && find(hint.lastSeen));
    if (path) return { path, reason: hint.reason, pinned: hint.pinned };
    throw new BatonError(
      'engine-not-found',
      `The engine ${hint.name} is needed, since ${hint.reason}, but it is not on PATH. Install it, or give --engine.`,
    );
  }
  const path = find('tofu') ?? find('terraform');
  if (path) return { path, reason: 'it is on PATH' };
  throw new BatonError(
    'engine-not-found',
    'Neither tofu nor terraform is on PATH. Install an engine, or give its path with --engine.',
  );
}

function hintFromFiles(dir: string): Hint | undefined {
  // Terraform would silently skip these files, so they outweigh any version file further up.
  if (filesIn(dir).some((name) => /\.tofu(\.json)?$/.test(name)))
    return { name: 'tofu', reason: 'the stack has .tofu files' };
  for (let folder = dir; ; folder = dirname(folder)) {
    const hint = hintFromVersionFiles(folder);
    if (hint) return hint;
    if (folder === dirname(folder) || statIfPresent(join(folder, '.git'))) break;
  }
  const lock = readTextIfPresent(join(dir, LOCK_FILE)) ?? '';
  const reason = 'it wrote the lock file';
  if (/^provider "registry\.opentofu\.org\/|^#.*"tofu init"/m.test(lock)) return { name: 'tofu', reason };
  if (/^provider "registry\.terraform\.io\/|^#.*"terraform init"/m.test(lock)) return { name: 'terraform', reason };
  return undefined;
}

function hintFromVersionFiles(folder: string): Hint | undefined {
  const hint = (name: EngineName, base: string): Hint => {
    const file = join(folder, base);
    const tool = base === '.tool-versions' ? `${name === 'tofu' ? 'opentofu' : name}[ \\t]+` : '[ \\t]*';
    const text = statIfPresent(file)?.isFile() ? readTextIfPresent(file) : undefined;
    const version = new RegExp(`^${tool}v?(\\d+\\.\\d+\\.\\d+[\\w.-]*)[ \\t]*(#.*)?$`, 'm').exec(text ?? '')?.[1];
    return { name, reason: `${file} points to it`, pinned: version ? { file, version } : undefined };
  };
  if (statIfPresent(join(folder, '.opentofu-version'))) return hint('tofu', '.opentofu-version');
  if (statIfPresent(join(folder, '.terraform-version'))) return hint('terraform', '.terraform-version');
  const tools = readTextIfPresent(join(folder, '.tool-versions')) ?? '';
  const [tofu, terraform] = [/^opentofu\s/m.test(tools), /^terraform\s/m.test(tools)];
  return tofu === terraform ? undefined : hint(tofu ? 'tofu' : 'terraform', '.tool-versions');
}
