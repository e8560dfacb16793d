import { readFileSync } from 'node:fs';
import { BatonError } from '../base/errors.ts';
import { findProgram } from '../base/files.ts';
import type { Environment } from '../base/variables.ts';
import { withoutVariables } from '../base/variables.ts';
import { showOutput } from '../runtime/child-output.ts';
import { childEnvironment } from '../runtime/environment.ts';
import type { Run } from '../runtime/run.ts';
import { runProcess } from '../runtime/run-process.ts';

/** Variables that point git at another repository, as inside a git hook, or that make it print credentials. */
const MISLEADING =
  /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|SHALLOW_FILE|OBJECT_DIRECTORY|ALTERNATE_.*|TRACE.*|CURL_VERBOSE)$/;

/** Settings that travel in git's environment, never in its arguments or its config file. */
export interface GitSettings {
  config: [key: string, value: string][];
  env: Environment;
}

export interface GitResult {
  ok: boolean;
  output: string;
  /** The file that holds the output, byte for byte. */
  outputFile: string;
  errors: string;
  /** Puts git's errors into the log. Some failures are expected, and stay out of it. */
  showErrors(): void;
}

export type Git = (...args: string[]) => Promise<GitResult>;

/** Returns the function that runs git in a work tree, with nobody to answer prompts. */
export function gitIn(run: Run, folder: string, gitDir: string, settings: GitSettings = { config: [], env: {} }): Git {
  const program = findProgram('git', run.env.PATH, run.cwd);
  if (!program) throw new BatonError('git-not-found', '--git-url needs git, which is not on PATH. Install it.');
  const env = environmentFor(run, folder, gitDir, settings);
  return async (...args) => {
    const ending = await runProcess(run, program, args, {
      cwd: folder,
      env,
      stopping: { signals: ['SIGTERM', 'SIGKILL'], group: true },
    });
    run.stop.throwIfAborted();
    return {
      ok: ending.code === 0,
      output: readFileSync(ending.output, 'utf8').trim(),
      outputFile: ending.output,
      errors: readFileSync(ending.errors, 'utf8').trim(),
      showErrors: () => showOutput(run, ending.errors, 'git')(),
    };
  };
}

function environmentFor(run: Run, folder: string, gitDir: string, settings: GitSettings): Environment {
  const env: Environment = {
    ...withoutVariables(childEnvironment(run), (name) => MISLEADING.test(name)),
    ...settings.env,
    // Naming both also spares git's check of the folder's owner, which a volume's mount point fails.
    GIT_DIR: gitDir,
    GIT_WORK_TREE: folder,
    GIT_TERMINAL_PROMPT: '0',
    LC_ALL: 'C',
  };
  const config = [
    ['core.hooksPath', '/dev/null'],
    ['core.fsmonitor', 'false'],
    ['core.autocrlf', 'false'],
    ['gc.auto', '0'],
    ['maintenance.auto', 'false'],
    ...settings.config,
  ];
  let count = Number(env.GIT_CONFIG_COUNT) || 0;
  for (const [key, value] of config) {
    env[`GIT_CONFIG_KEY_${count}`] = key;
    env[`GIT_CONFIG_VALUE_${count++}`] = value;
  }
  return { ...env, GIT_CONFIG_COUNT: String(count) };
}
