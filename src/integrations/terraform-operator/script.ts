import { closeSync, openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BatonError, EXIT, messageOf, unavailable, usage } from '../../base/errors.ts';
import { findProgram, statIfPresent } from '../../base/files.ts';
import { log } from '../../cli/terminal/terminal.ts';
import type { Environment } from '../../runtime/environment.ts';
import { scratchFile } from '../../runtime/scratch.ts';
import { describeExit, launch, signalGroup } from '../../runtime/spawn.ts';
import { stop } from '../../runtime/stop.ts';
import type { Pod } from './pod.ts';

const BUILT_IN = 'default-terraform.sh';
const DOWNLOAD_MS = 60_000;
/** Scripts expect a pipe: `echo > /dev/stderr` would truncate a file. `cat` outlives a stop, so no writer breaks. */
const THROUGH_PIPE = 'set -o pipefail; "$BASH" "$0" 2>&1 | { trap "" INT; exec cat; }';

/** The file of the task's own script. Undefined means the built-in behaviour. */
export async function findScript(): Promise<string | undefined> {
  const { env } = process;
  if (env.TFO_TASK_EXEC_INLINE_SOURCE_FILE === BUILT_IN) return undefined;
  const named = [
    [env.TFO_MAIN_MODULE_ADDONS, env.TFO_TASK_EXEC_INLINE_SOURCE_FILE],
    [env.TFO_TASK_EXEC_CONFIGMAP_SOURCE_PATH, env.TFO_TASK_EXEC_CONFIGMAP_SOURCE_KEY],
  ].flatMap(([folder = '.', name]) => (name ? [join(folder, name)] : []));
  const mounted = named.find((file) => statIfPresent(file)?.isFile() && statIfPresent(file)?.size);
  if (mounted) return mounted;
  if (env.TFO_TASK_EXEC_URL_SOURCE) return download(env.TFO_TASK_EXEC_URL_SOURCE);
  if (named.length === 0) return undefined;
  throw usage('no-script', `The task's script ${named[0]} is missing or empty. Correct its entry in spec.taskOptions.`);
}

/** Runs a script with bash. A stop reaches it as a terminal's Ctrl-C would, and it may take as long as it needs. */
export async function runScript(script: string, pod: Pod, env: Environment): Promise<void> {
  const bash = findProgram('bash');
  if (!bash) throw unavailable('bash-not-found', "The task's script needs bash, which is not on PATH. Install it.");
  stop.check();
  log.info(`Running the script ${script}`);
  const spool = scratchFile('script.log');
  const output = openSync(spool, 'a', 0o600);
  const unfollow = log.follow(spool, 'hook');
  const cwd = statIfPresent(pod.module) ? pod.module : pod.generationPath;
  const { child, exited } = launch(bash, ['-c', THROUGH_PIPE, script], { cwd, env, stdout: output, stderr: output });
  closeSync(output);
  const unlisten = stop.onRequest(() => signalGroup(child, 'SIGINT'));
  const exit = await exited.finally(unlisten).finally(unfollow);
  stop.check();
  if (exit.code !== 0)
    throw new BatonError(exit.code ?? EXIT.failed, 'script-failed', `The task's script ${describeExit(exit)}.`);
}

async function download(source: string): Promise<string> {
  const url = URL.canParse(source) ? new URL(source) : undefined;
  if (!url || !/^https?:$/.test(url.protocol))
    throw usage('no-script', "The task's script source is not an http:// or https:// URL. Correct spec.taskOptions.");
  try {
    const login = url.username && btoa(unescape(`${url.username}:${url.password}`));
    const response = await stop.cancellable(() =>
      fetch(url.origin + url.pathname + url.search, {
        headers: login ? { Authorization: `Basic ${login}` } : {},
        signal: AbortSignal.timeout(DOWNLOAD_MS),
      }),
    );
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    const file = scratchFile('task.sh');
    writeFileSync(file, Buffer.from(await stop.cancellable(() => response.arrayBuffer())), { mode: 0o600 });
    return file;
  } catch (error) {
    stop.check();
    // The query and the user info may hold credentials.
    const problem = `${url.origin}${url.pathname}: ${messageOf((error as Error).cause ?? error)}`;
    throw unavailable('script-unavailable', `Cannot download the task's script ${problem}. Check its source.`);
  }
}
