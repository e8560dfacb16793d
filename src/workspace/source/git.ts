import { closeSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { unavailable } from '../../base/errors.ts';
import { findProgram } from '../../base/files.ts';
import { log } from '../../cli/terminal/terminal.ts';
import { childEnvironment, type Environment, withoutVariables } from '../../runtime/environment.ts';
import { scratchFile } from '../../runtime/scratch.ts';
import { launch, signalGroup } from '../../runtime/spawn.ts';
import { stop } from '../../runtime/stop.ts';
import type { Access } from './access.ts';

/** Variables that point git at another repository, as inside a git hook, or that make it print credentials. */
const MISLEADING =
  /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|SHALLOW_FILE|OBJECT_DIRECTORY|ALTERNATE_.*|TRACE.*|CURL_VERBOSE)$/;

export interface GitResult {
  ok: boolean;
  output: string;
  errors: string;
  /** Puts git's errors into the log. Some failures are expected, and stay out of it. */
  showErrors(): void;
}

export type Git = (...args: string[]) => Promise<GitResult>;

/** Returns the function that runs git in a folder, with nobody to answer prompts. */
export function gitIn(folder: string, access: Access): Git {
  const program = findProgram('git');
  if (!program) throw unavailable('git-not-found', '--git-url needs git, which is not on PATH. Install it.');
  const env = environmentFor(folder, access);
  return async (...args) => {
    stop.check();
    const files = [scratchFile('git.out'), scratchFile('git.err')] as const;
    const [stdout, stderr] = files.map((file) => openSync(file, 'w', 0o600)) as [number, number];
    const { child, exited } = launch(program, args, { cwd: folder, env, stdout, stderr });
    closeSync(stdout);
    closeSync(stderr);
    const unlisten = stop.onRequest((forced) => signalGroup(child, forced ? 'SIGKILL' : 'SIGTERM'));
    const { code } = await exited.finally(unlisten);
    stop.check();
    const [output, errors] = files.map((file) => readFileSync(file, 'utf8').trim()) as [string, string];
    return { ok: code === 0, output, errors, showErrors: () => log.follow(files[1], 'git')() };
  };
}

function environmentFor(folder: string, access: Access): Environment {
  const env: Environment = {
    ...withoutVariables(childEnvironment(), (name) => MISLEADING.test(name)),
    ...access.env,
    // Naming both also spares git's check of the folder's owner, which a volume's mount point fails.
    GIT_DIR: join(folder, '.git'),
    GIT_WORK_TREE: folder,
    GIT_TERMINAL_PROMPT: '0',
    LC_ALL: 'C',
  };
  const config = [
    ['core.hooksPath', '/dev/null'],
    ['core.autocrlf', 'false'],
    ['gc.auto', '0'],
    ['maintenance.auto', 'false'],
    ...access.config,
  ];
  let count = Number(env.GIT_CONFIG_COUNT) || 0;
  for (const [key, value] of config) {
    env[`GIT_CONFIG_KEY_${count}`] = key;
    env[`GIT_CONFIG_VALUE_${count++}`] = value;
  }
  return { ...env, GIT_CONFIG_COUNT: String(count) };
}
