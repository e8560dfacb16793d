import { spawnSync } from 'node:child_process';
import { closeSync, constants, openSync, writeSync } from 'node:fs';
import { Socket } from 'node:net';
import type { Readable } from 'node:stream';
import { after, within } from '../base/async.ts';
import { errnoOf, messageOf } from '../base/errors.ts';
import { formatDuration } from '../base/units.ts';
import { log } from '../cli/terminal/terminal.ts';
import type { Environment } from '../runtime/environment.ts';
import { scratchFile } from '../runtime/scratch.ts';
import { describeExit, launch, signalGroup } from '../runtime/spawn.ts';
import { stop } from '../runtime/stop.ts';

const KILL_AFTER_MS = 3000;
const DRAIN_MS = 200;

export interface HookRun {
  cwd: string;
  env: Environment;
  timeout: number;
  /** Whether a request to stop ends the hook. A forced stop always does. */
  cancellable: boolean;
}

/** Runs a hook's command. Returns how it failed, or undefined. */
export async function runHook([program = '', ...args]: string[], run: HookRun): Promise<string | undefined> {
  const pipe = namedPipe();
  const output = pipe?.writer ?? 'pipe';
  const { child, exited } = launch(program, args, { cwd: run.cwd, env: run.env, stdout: output, stderr: output });
  if (pipe) closeSync(pipe.writer);
  const { drained, stopShowing } = show(pipe ? [pipe.reader] : ([child.stdout, child.stderr] as Readable[]));

  let ending: string | undefined;
  let killer: NodeJS.Timeout | undefined;
  const end = (why: string): void => {
    ending ??= why;
    signalGroup(child, 'SIGTERM');
    killer ??= after(KILL_AFTER_MS, () => signalGroup(child, 'SIGKILL'));
  };
  const timer = after(run.timeout, () => end(`timed out after ${formatDuration(run.timeout)}`));
  const unlisten = stop.onRequest((forced) => (forced || run.cancellable) && end('was stopped'));
  try {
    const exit = await exited;
    if (ending) signalGroup(child, 'SIGKILL');
    // A child that the hook left running, such as a tunnel, may hold the pipe open for good.
    await within(DRAIN_MS, drained);
    return ending ?? (exit.code === 0 ? undefined : describeExit(exit));
  } catch (error) {
    const why = { ENOENT: 'it or its interpreter does not exist', EACCES: 'it is not executable' }[
      errnoOf(error) ?? ''
    ];
    return `could not start ${program}: ${why ?? messageOf(error)}`;
  } finally {
    clearTimeout(timer);
    clearTimeout(killer);
    unlisten();
    stopShowing();
  }
}

/** Node gives children sockets, on which `echo > /dev/stderr` fails. A named pipe behaves as scripts expect. */
function namedPipe(): { reader: Readable; writer: number } | undefined {
  const path = scratchFile('hook.pipe');
  if (spawnSync('mkfifo', [path], { stdio: 'ignore' }).status !== 0) return undefined;
  const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  return { writer: openSync(path, 'w'), reader: new Socket({ fd, readable: true, writable: false }) };
}

/** Drains the streams into a spool file that the log follows. They stay drained afterwards, so no child blocks. */
function show(streams: Readable[]): { drained: Promise<unknown>; stopShowing: () => void } {
  const file = scratchFile('hook.log');
  let spool: number | undefined = openSync(file, 'a', 0o600);
  const unfollow = log.follow(file, 'hook');
  const append = (bytes: Buffer): void => {
    try {
      if (spool !== undefined) writeSync(spool, bytes);
    } catch {
      // With no room for the output, the hook's exit status still counts.
    }
  };
  const ends = streams.map(
    (stream) => new Promise((done) => stream.on('data', append).on('error', done).on('close', done)),
  );
  const stopShowing = (): void => {
    unfollow();
    closeSync(spool as number);
    spool = undefined;
  };
  return { drained: Promise.all(ends), stopShowing };
}
